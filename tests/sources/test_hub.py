import io

import pyarrow.parquet as pq
import pytest

from tests.builders import CLIP, gopray, read_rows, read_table
from tests.sources.fake_hub import NAME, commit, fake_hub

CARD = b"""---
configs:
- config_name: adults
  data_files: [{split: test, path: adults/*.parquet}]
- config_name: children
  data_files:
  - {split: train, path: children/a.parquet}
  - {split: test, path: children/b*.parquet}
---
"""
TOKEN = "hf_made_up"
AUDIO_FOLDER = {
    "README.md": b"# Speech",
    "train/a.flac": CLIP.read_bytes(),
    "train/metadata.csv": f"file_name,text\na.flac,The children\n{CLIP},The children\n".encode(),
}


@pytest.fixture(scope="module")
def speech(data):
    return pq.read_table(data / "speechocean762/data/test-00000-of-00001.parquet")


def dataset(speech, start):
    names = ["adults/a", "children/a", "children/b1", "children/b2"]
    files = {"README.md": CARD}
    for number, name in enumerate(names):
        stream = io.BytesIO()
        pq.write_table(speech.slice(start + 4 * number, 4), stream, row_group_size=2)
        files[f"{name}.parquet"] = stream.getvalue()
    return files


@pytest.fixture
def faults():
    return {}


@pytest.fixture
def score(speech, tiny_xlsr, faults, tmp_path):
    revisions = {"main": dataset(speech, 0), "v2": dataset(speech, 100), "folder": AUDIO_FOLDER}
    with fake_hub(revisions, TOKEN, faults) as (address, sent):
        environment = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "home")}
        usual = ["--model", tiny_xlsr, "--out", tmp_path / "run"]

        def score(*arguments, token=TOKEN):
            return gopray("score", *arguments, *usual, **environment, HF_TOKEN=token), sent

        yield score


def test_a_gated_dataset_is_streamed_through_faults(score, speech, faults, tmp_path):
    # The first downloads are the driver's, and the last ones the workers'.
    faults["children/b1.parquet"] = [429, None, "drop"]
    faults["children/b2.parquet"] = ["drop", None, 429]

    result, sent = score(NAME, "--config", "children", "--split", "test", "--revision", "v2")

    assert not any(faults.values())
    assert result.returncode == 0, result.stderr
    utterances = read_table(tmp_path / "run", "utterances").to_pydict()
    assert utterances["text"] == speech["text"][108:116].to_pylist()
    assert set(utterances["split"]) == {"test"}
    assert all(commit("v2") in path for path in utterances["audio_path"])
    assert "adults/a.parquet" not in dict(sent)
    assert not list((tmp_path / "home").rglob("*.parquet"))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["owner/absent"], "owner/absent"),
        ([NAME], "['adults', 'children']"),
        ([NAME, "--config", "adults", "--revision", "v9"], "v9"),
    ],
)
def test_a_wrong_name_is_one_line(score, arguments, named):
    result, _ = score(*arguments)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert named in result.stderr


def test_a_gated_dataset_asks_for_a_token(score):
    result, _ = score(NAME, "--config", "adults", token="")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "HF_TOKEN" in result.stderr


def test_an_audio_folder_on_the_hub_stays_within_itself(score, tmp_path):
    result, _ = score(NAME, "--revision", "folder")
    assert result.returncode == 0, result.stderr
    assert read_table(tmp_path / "run", "utterances")["utt_id"].to_pylist() == ["a"]
    assert read_table(tmp_path / "run", "rejects")["reason"].to_pylist() == ["missing_audio"]


def test_a_downloaded_dataset_follows_its_card(speech, tmp_path):
    for name, content in dataset(speech, 0).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    rows = read_rows(tmp_path, config="children")
    assert rows["split"].to_pylist() == ["train"] * 4 + ["test"] * 8
    assert rows["text"].to_pylist() == speech["text"][4:16].to_pylist()
