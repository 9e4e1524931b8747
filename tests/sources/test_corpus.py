import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gopray.errors import GoprayError
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from tests.builders import CLIP, DEMO, prepare, read_rows


def test_parquet_in_the_hubs_schema(data):
    rows = read_rows(data / "speechocean762")
    assert sorted(rows["split"].to_pylist()) == ["test"] * 200 + ["train"] * 200
    assert rows["input_row"].to_pylist() == list(range(400))
    assert len(set(rows["utt_id"].to_pylist())) == 400
    assert prepare(rows)["reason"].null_count == 400


def test_speechoceans_own_layout_gives_the_same_rows(data, learner_rows, tmp_path):
    rows = learner_rows.to_pylist()
    for folder in ("WAVE", "test", "resource"):
        (tmp_path / folder).mkdir()
    for row in rows:
        (tmp_path / f"WAVE/{row['utt_id']}.WAV").write_bytes(row["audio"])
    for name, line in {
        "wav.scp": "{utt_id}\tWAVE/{utt_id}.WAV\n",
        "text": "{utt_id}\t{text}\n",
        "utt2spk": "{utt_id} {speaker}\n",
    }.items():
        (tmp_path / "test" / name).write_text("".join(line.format(**row) for row in rows))
    shutil.copyfile(data / "speechocean762-scores.json", tmp_path / "resource/scores.json")
    origin = ["audio_path", "audio_row", "extra.age", "extra.gender"]

    for source in (tmp_path, tmp_path / "test"):
        found, expected = prepare(read_rows(source)), prepare(learner_rows)
        names = [name for name in expected.column_names if name not in origin]
        assert found.select(names).to_pylist() == expected.select(names).to_pylist()


def test_a_kaldi_command_is_never_run(tmp_path):
    (tmp_path / "wav.scp").write_text(f"a touch {tmp_path}/ran |\n")
    (tmp_path / "text").write_text("a hello\nb only text\n")
    assert prepare(read_rows(tmp_path))["reason"].to_pylist() == ["audio_command", "missing_audio"]
    assert not (tmp_path / "ran").exists()


def test_librispeech_from_any_of_its_folders(data):
    recordings = sorted((data / "LibriSpeech").rglob("*.flac"))
    rows = read_rows(data / "LibriSpeech")
    assert sorted(rows["audio_path"].to_pylist()) == sorted(map(str, recordings))
    assert set(rows["split"].to_pylist()) == {"test-clean"}
    first = read_rows(recordings[0].parent).to_pylist()[0]
    assert first["speaker"] == recordings[0].parts[-3]
    assert (first["utt_id"], first["split"]) == (recordings[0].stem, "test-clean")


def test_splits_and_limit_choose_rows_across_sources(data):
    assert set(read_rows(data / "speechocean762", splits=("train",))["split"].to_pylist()) == {
        "train"
    }
    rows = read_rows(DEMO / "manifest.csv", data / "speechocean762", limit=15)
    assert rows["input_row"].to_pylist() == list(range(15))
    assert rows["extra.age"].null_count == 12


def test_one_large_file_is_read_in_pieces(tmp_path):
    audio = [{"bytes": str(number).encode(), "path": None} for number in range(2000)]
    path = tmp_path / "all [v2].parquet"
    pq.write_table(pa.table({"audio": audio, "sentence": ["hi"] * 2000}), path, row_group_size=100)
    reads = plan_reads([str(path)], Selection())
    batches = [batch for read in reads for batch in read]
    assert len(reads) > 1
    assert max(map(len, batches)) <= 32
    rows = pa.concat_tables(batches)
    assert rows["audio"].to_pylist() == [clip["bytes"] for clip in audio]
    assert rows["audio_row"].to_pylist() == list(range(2000))
    assert len(set(rows["utt_id"].to_pylist())) == 2000


def test_class_labels_are_given_their_names(tmp_path):
    features = {"accent": {"_type": "ClassLabel", "names": ["scots", "welsh"]}}
    table = pa.table({"audio": [str(CLIP)] * 2, "text": ["a", "b"], "accent": [1, -1]})
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(metadata), tmp_path / "a.parquet")
    assert read_rows(tmp_path)["extra.accent"].to_pylist() == ["welsh", None]


def test_a_bad_source_is_refused_before_any_work(data, tmp_path):
    (tmp_path / "broken.parquet").write_text("not Parquet")
    (tmp_path / "empty").mkdir()
    corpus = data / "speechocean762"
    for sources, selection, message in [
        ([tmp_path / "absent"], {}, "does not exist"),
        ([corpus, tmp_path / "absent.csv"], {"limit": 1}, "does not exist"),
        ([tmp_path / "empty"], {}, "cannot tell what"),
        ([tmp_path / "broken.parquet"], {}, "cannot read .* as Parquet"),
        ([corpus, corpus], {}, "given twice"),
        ([corpus], {"splits": ("dev",)}, "the splits found are: test, train"),
        ([DEMO / "manifest.csv"], {"revision": "main"}, "for Hub datasets"),
    ]:
        with pytest.raises(GoprayError, match=message):
            plan_reads(list(map(str, sources)), Selection(**selection))
