import json
import os
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
import torch

import gopray
from gopray.cli.main import main
from gopray.pipeline.cluster import LOCAL_SETTINGS, _mirror_home
from tests.builders import CLIP, CLIP_TEXT, SPEECH, write_files


@pytest.fixture(scope="module")
def checked():
    return gopray.check(CLIP, CLIP_TEXT)


def test_a_path_bytes_and_samples_give_the_same_result(checked):
    integers = np.round(SPEECH * 32_768).astype(np.int16)
    for audio in (
        str(CLIP),
        CLIP.read_bytes(),
        SPEECH,
        integers,
        torch.tensor(SPEECH).repeat(2, 1),
    ):
        assert gopray.check(audio, CLIP_TEXT, sample_rate=16_000) == checked
    assert [word.word for word in checked.words] == CLIP_TEXT[:-1].upper().split()


def test_bad_input_raises_its_cause():
    with pytest.raises(gopray.Reject, match="missing_audio"):
        gopray.check("absent.wav", CLIP_TEXT)
    with pytest.raises(gopray.GoprayError, match="sample_rate"):
        gopray.check(SPEECH, CLIP_TEXT)
    with pytest.raises(gopray.GoprayError, match="is not audio"):
        gopray.check(np.zeros((80, 300)), CLIP_TEXT, sample_rate=16_000)


def test_the_command_prints_the_same(checked, capsys, tmp_path):
    assert main(["check", str(CLIP), CLIP_TEXT, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == asdict(checked)

    lexicon = write_files(tmp_path, {"lexicon": "park M AA R K"}) / "lexicon"
    text = CLIP_TEXT.replace("lunch", "lunnch tomorrow")
    assert main(["check", str(CLIP), text, "--lexicon", str(lexicon)]) == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line.strip()}
    assert "M→P" in lines["PARK"]
    assert "omitted" in lines["TOMORROW"]
    assert {"LUNNCH?", "Score"} <= lines.keys()


PROGRAM = """
import json, sys
import ray
import gopray

clip, text, manifest, out = sys.argv[1:]
ray.init("local", num_cpus=2, include_dashboard=False)
rows = [{"audio": path, "text": text, "lesson": 3} for path in (clip, "absent.wav")]
ray.data.from_items(rows).write_parquet(out + "-rows")
scored = gopray.score_dataset(ray.data.read_parquet(out + "-rows")).take_all()
run = gopray.open_run(gopray.score(manifest, out))
phones = run.sql("SELECT gop_af, score FROM phones ORDER BY phone_index").fetchall()
assert ray.is_initialized()
with open(out + ".json", "w") as file:
    json.dump([phones, sorted(scored, key=lambda row: row["utt_id"])], file)
"""


def test_the_corpus_job_and_a_users_dataset_give_the_same_scores(checked, tmp_path):
    write_files(tmp_path, {"list.csv": f"audio,text\n{CLIP},{CLIP_TEXT}\n", "home/.keep": ""})
    environment = os.environ | LOCAL_SETTINGS | {"HOME": _mirror_home(tmp_path / "home")}
    arguments = [CLIP, CLIP_TEXT, tmp_path / "list.csv", tmp_path / "run"]

    subprocess.run(
        [sys.executable, "-c", PROGRAM, *arguments], env=environment, check=True, timeout=300
    )

    from_job, (rejected, scored) = json.loads((tmp_path / "run.json").read_text())
    phones = [phone for word in scored["words"] for phone in word["phones"]]
    expected = [(phone.gop_af, phone.score) for phone in checked.phones]
    for found in (from_job, [(phone["gop_af"], phone["score"]) for phone in phones]):
        np.testing.assert_allclose(found, expected, atol=2e-3)
    assert (rejected["reason"], rejected["score"], rejected["lesson"]) == ("missing_audio", None, 3)
    assert (scored["reason"], scored["score"]) == (None, pytest.approx(checked.score, abs=2e-3))
