"""What a repeated command does with a run. Nothing here starts Ray."""

import json
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gopray.cli.main import main
from gopray.pipeline import job
from gopray.pipeline.resuming import reads_left
from gopray.run import Run
from gopray.sources import records
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from tests.builders import CLIP, CLIP_TEXT, read_table, run_tables, write_files


def save(run, name, scored, rejected=()):
    scored, rejected = (
        [{"utt_id": f"u{n}", "input_row": n, "duration_s": 1} for n in own]
        for own in (scored, rejected)
    )
    run.write_part(run_tables(phones=scored, utterances=scored, rejects=rejected), f"part-{name}")


def rows_left(run, reads):
    return [row for read in reads_left(run, reads) for batch in read for row in batch.to_pylist()]


@pytest.fixture(scope="module")
def reads(tmp_path_factory):
    """700 rows of the split a, over three shards."""
    lines = "".join(f"u{n // 2},x.wav,hi,{'ab'[n % 2]}\n" for n in range(1400))
    folder = write_files(
        tmp_path_factory.mktemp("list"), {"a.csv": "id,audio,text,split\n" + lines}
    )
    return plan_reads([str(folder / "a.csv")], Selection(splits=("a",)))


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 699), st.integers(1, 300)), max_size=5))
def test_each_row_is_either_saved_once_or_left(reads, spans):
    with tempfile.TemporaryDirectory() as folder:
        run = Run(folder)
        save(run, "empty", [])
        for number, (start, length) in enumerate(spans):
            rows = range(start, min(start + length, 700))
            save(run, number, [n for n in rows if n % 7], [n for n in rows if not n % 7])

        rows = rows_left(run, reads)

        rows += [
            row
            for name in ("utterances", "rejects")
            for row in read_table(folder, name).to_pylist()
        ]
    assert sorted((row["input_row"], row["utt_id"]) for row in rows) == [
        (n, f"u{n}") for n in range(700)
    ]


def test_half_a_part_is_removed_and_done_again(reads, tmp_path):
    save(run := Run(tmp_path), "whole", range(690))
    save(run, "half", range(690, 700))
    for name in ("utterances", "rejects"):
        os.remove(run.part_path(name, "part-half"))
    write_files(tmp_path, {"phones/part-torn.parquet.1.tmp": "PAR", "phones/notes.tmp": "mine"})

    assert len(rows_left(run, reads)) == 10
    assert sorted(os.listdir(tmp_path / "phones")) == ["notes.tmp", "part-whole.parquet"]


def test_finished_rows_files_are_not_read(tmp_path, monkeypatch):
    write_files(tmp_path, {f"in/{n}.{kind}": "hi" for n in range(4) for kind in ("wav", "txt")})
    save(run := Run(tmp_path / "run"), 0, [0, 1, 3])
    monkeypatch.setattr(records, "read_text", lambda path: read.append(Path(path).name) or "hi")
    read = []
    rows_left(run, plan_reads([str(tmp_path / "in")], Selection()))
    assert read == ["2.txt"]


@pytest.fixture
def begun(tmp_path, monkeypatch):
    """The command of a job that was stopped after its one row. Its run is inside its source."""
    write_files(tmp_path, {"a.flac": CLIP, "a.txt": CLIP_TEXT, ".lexicon": "park P AA K"})
    command = [
        "score",
        str(tmp_path),
        "--lexicon",
        str(tmp_path / ".lexicon"),
        "--out",
        str(tmp_path / "run"),
    ]

    def stop(*_):
        save(Run(tmp_path / "run"), 0, [0])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(job, "ray_session", stop)
        assert main(command) == 130
    return command


def test_a_run_with_no_row_left_is_finished_without_ray(begun, tmp_path):
    assert main([*begun, "--batch-seconds", "5", "--cpus", "1"]) == 0
    assert json.loads((tmp_path / "run/run.json").read_text())["finished"]


def test_a_run_that_was_stopped_before_its_empty_file_is_finished(begun, tmp_path):
    os.remove(tmp_path / "run/rejects/part-0.parquet")
    assert main(begun) == 0
    assert json.loads((tmp_path / "run/run.json").read_text())["rejected_rows"] == 0


@pytest.mark.parametrize(
    ("options", "files", "cause"),
    [
        (["--alpha", "0.2", "--precision", "float32"], {}, "differs in alpha, precision"),
        (["--limit", "1"], {}, "differs in limit"),
        (["--simulate-errors"], {}, "differs in simulation"),
        ([], {".lexicon": "park P AA R K"}, "differs in lexicon"),
        ([], {"a.txt": CLIP_TEXT.replace("park", "bark")}, "has changed"),
        ([], {"a.flac": CLIP.with_name("synthetic-02.flac")}, "has changed"),
        ([], {"b.flac": CLIP}, "has changed"),
    ],
)
def test_other_settings_or_inputs_are_refused(begun, tmp_path, capsys, options, files, cause):
    before = (tmp_path / "run/run.json").read_text()
    write_files(tmp_path, files)
    assert main([*begun, *options]) == 1
    assert cause in capsys.readouterr().err
    assert (tmp_path / "run/run.json").read_text() == before


def test_a_second_job_on_a_run_is_refused(begun, tmp_path, capsys):
    with Run(tmp_path / "run").lock():
        assert main(begun) == 1
    assert "is writing" in capsys.readouterr().err
