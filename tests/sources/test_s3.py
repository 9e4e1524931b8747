import pytest
import s3fs
from moto.server import ThreadedMotoServer

from gopray.errors import GoprayError
from tests.builders import CLIP, CLIP_TEXT, gopray, prepare, read_rows, read_table


@pytest.fixture(scope="module")
def bucket(data):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        s3 = s3fs.S3FileSystem()
        s3.mkdir("speech")
        for name, content in {
            "mfa/ana/a [1].flac": CLIP.read_bytes(),
            "mfa/ana/a [1].lab": CLIP_TEXT.encode(),
            "list.csv": b"id,audio,text\nb,mfa/ana/a [1].flac,The park\nc,gone.wav,hi\n",
            "hub/test.parquet": next(data.glob("speechocean762/data/test*")).read_bytes(),
        }.items():
            s3.pipe_file(f"speech/{name}", content)
        yield "s3://speech"
    server.stop()


def test_a_job_reads_a_folder_a_manifest_and_parquet(bucket, tiny_xlsr, tmp_path):
    sources = [f"{bucket}/{name}" for name in ("mfa/", "list.csv", "hub")]

    result = gopray("score", *sources, "--limit", 6, "--model", tiny_xlsr, "--out", tmp_path)

    assert result.returncode == 0, result.stderr
    utterances = read_table(tmp_path, "utterances").to_pydict()
    assert utterances["utt_id"][:2] == ["a [1]", "b"]
    assert utterances["split"] == [None, None, "test", "test", "test"]
    assert read_table(tmp_path, "rejects")["reason"].to_pylist() == ["missing_audio"]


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
    with pytest.raises(GoprayError, match="cannot read s3://speech/gone"):
        prepare(rows)


def test_a_wrong_address_is_named(bucket):
    for source, message in [(f"{bucket}/absent", "does not exist"), ("s4://a/b", "not known")]:
        with pytest.raises(GoprayError, match=message):
            read_rows(source)
