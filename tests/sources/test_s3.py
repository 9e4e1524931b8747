import json

import pytest
import s3fs

from gopray.cli.main import main
from gopray.errors import GoprayError
from gopray.files import read_bytes
from gopray.run import Run
from gopray.storage import create, names_in, write_bytes
from tests.builders import CLIP, CLIP_TEXT, gopray, prepare, read_rows, read_table, s3_server


@pytest.fixture(scope="module")
def bucket(data):
    with s3_server() as bucket:
        for name, content in {
            "mfa/ana/a [1].flac": CLIP.read_bytes(),
            "mfa/ana/a [1].lab": CLIP_TEXT.encode(),
            "list.csv": b"id,audio,text\nb,mfa/ana/a [1].flac,The park\nc,gone.wav,hi\n",
            "hub/test.parquet": next(data.glob("speechocean762/data/test*")).read_bytes(),
        }.items():
            write_bytes(f"{bucket}/{name}", content)
        yield bucket


def test_a_job_reads_from_a_bucket_and_keeps_its_run_there(bucket, tmp_path, capsys):
    sources, run = [f"{bucket}/{name}" for name in ("mfa/", "list.csv", "hub")], f"{bucket}/run [1]"
    score = ["score", *sources, "--limit", "6", "--out", run]

    result = gopray(*score)

    assert result.returncode == 0, result.stderr
    utterances = read_table(run, "utterances").to_pydict()
    assert utterances["utt_id"][:2] == ["a [1]", "b"]
    assert utterances["split"] == [None, None, "test", "test", "test"]
    assert read_table(run, "rejects")["reason"].to_pylist() == ["missing_audio"]
    assert names_in(run) == ["phones", "rejects", "run.json", "utterances", "words"]

    assert main(["sql", run, "SELECT count(*) AS n FROM utterances", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == [{"n": 5}]
    assert main(["report", run, "--native", run]) == main(score) == 0
    assert main(["export", run, "--out", str(tmp_path)]) == 0
    assert b"<audio" in read_bytes(f"{run}/report.html")
    assert len(list(tmp_path.glob("textgrids/*"))) == 5

    write_bytes(f"{bucket}/mfa/ana/a [1].lab", CLIP_TEXT.replace("park", "bark").encode())
    assert main(score) == 1
    assert "or a file that it names, has changed" in capsys.readouterr().err


def test_a_bucket_has_one_writer_at_a_time(bucket):
    assert [create(f"{bucket}/once", b"x") for _ in range(2)] == [True, False]
    with Run(f"{bucket}/busy").lock(), pytest.raises(GoprayError, match="is writing"):
        Run(f"{bucket}/busy").lock().__enter__()
    assert names_in(f"{bucket}/busy") == []


def test_a_passing_fault_is_retried_and_a_lasting_one_is_no_reject(bucket, monkeypatch):
    rows, real, failures = read_rows(f"{bucket}/mfa"), s3fs.S3FileSystem.open, [2]

    def flaky(*arguments):
        failures[0] -= 1
        if failures[0] >= 0:
            raise ConnectionResetError
        return real(*arguments)

    monkeypatch.setattr(s3fs.S3FileSystem, "open", flaky)
    monkeypatch.setattr("gopray.files.time.sleep", lambda _: None)
    assert prepare(rows)["reason"].to_pylist() == [None]
    rows = read_rows(f"{bucket}/list.csv").slice(1)
    failures[0] = 99
    with pytest.raises(GoprayError, match=f"cannot read {bucket}/gone"):
        prepare(rows)


def test_a_wrong_address_is_named(bucket):
    for source, message in [(f"{bucket}/absent", "does not exist"), ("s4://a/b", "not known")]:
        with pytest.raises(GoprayError, match=message):
            read_rows(source)
