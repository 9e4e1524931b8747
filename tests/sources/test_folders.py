import datasets
import pyarrow.parquet as pq
import pytest

from gopray.errors import GoprayError
from gopray.sources.corpus import stored_audio
from tests.builders import CLIP, SPEECH, prepare, read_rows, write_files


def found(folder, *names, **selection):
    return [tuple(row.values()) for row in read_rows(folder, **selection).select(names).to_pylist()]


def test_recordings_with_their_texts_beside_them(tmp_path):
    files = {
        "ana/one.WAV": CLIP,
        "ana/one.lab": "\ufeffWe call\r\nit bear.\r\n",
        "ana/._one.WAV": "",
        "ana/unread.flac": CLIP,
        "ben/one.mp3": CLIP,
        "ben/one.TXT": "Second.",
        "ben/ansi.wav": CLIP,
        "ben/ansi.txt": "café".encode("cp1252"),
        "ben/lost.txt": "No recording.",
        "README.txt": "No transcript.",
    }
    write_files(tmp_path, files)
    (tmp_path / "ben/loop").symlink_to(tmp_path)
    rows = prepare(read_rows(tmp_path)).select(["speaker", "utt_id", "text", "reason"])
    assert [tuple(row.values()) for row in rows.to_pylist()] == [
        ("ana", "one", "We call it bear.", None),
        ("ana", "unread", None, "empty_text"),
        ("ben", "ansi", None, "bad_text"),
        ("ben", "lost", "No recording.", "missing_audio"),
        ("ben", "one", "Second.", None),
    ]


def test_an_audiofolder(tmp_path):
    files = {
        "data/train/metadata.csv": "file_name,transcription\nclips/a.wav,One\n",
        "data/test/metadata.jsonl": '{"file_name": "b.wav", "transcription": "Two"}\n',
    }
    assert found(write_files(tmp_path, files), "split", "text", "audio_path") == [
        ("test", "Two", f"{tmp_path}/data/test/b.wav"),
        ("train", "One", f"{tmp_path}/data/train/clips/a.wav"),
    ]


def test_common_voice_keeps_its_bare_quotes_and_repeats_no_row(tmp_path):
    header = "client_id\tpath\tsentence\tup_votes\tage\n"
    first, second = 'c1\ta.mp3\t"Open, he said.\t2\t\n', 'c2\tb.mp3\t"Yes," I said.\t3\tteens\n'
    files = {
        "train.tsv": header + first + second,
        "validated.tsv": header + first,
        "clips/a.mp3": "",
    }
    write_files(tmp_path, files)
    for source in (tmp_path, tmp_path / "train.tsv"):
        assert found(source, "speaker", "split", "text", "audio_path") == [
            ("c1", "train", '"Open, he said.', f"{tmp_path}/clips/a.mp3"),
            ("c2", "train", '"Yes," I said.', f"{tmp_path}/clips/b.mp3"),
        ]


def test_kaldi_segments(tmp_path):
    files = {
        "audio/long.flac": CLIP,
        "data/dev/wav.scp": "rec audio/long.flac\n",
        "data/dev/segments": "a rec 0.25 1.0\r\nb rec 1.0 -1\nc gone 0 1\nd rec 1 99\n",
        "data/dev/text": "a The children\nb park\nc hi\nd hi\n",
        "data/dev/utt2spk": "a s1\nb s2\n",
    }
    rows = prepare(read_rows(write_files(tmp_path, files) / "data/dev")).to_pydict()
    assert rows["reason"] == [None, None, "missing_audio", "bad_segment"]
    assert rows["samples"][:2] == [list(SPEECH[4000:16_000]), list(SPEECH[16_000:])]
    assert (rows["speaker"][:2], rows["split"][0]) == (["s1", "s2"], "dev")
    with pytest.raises(GoprayError, match="two lines for a"):
        read_rows(write_files(tmp_path, {"data/dev/text": "a one\na two\n"}) / "data")


def test_save_to_disk_gives_the_rows_of_its_parquet(data, tmp_path):
    path = data / "speechocean762/data/test-00000-of-00001.parquet"
    test = datasets.Dataset(pq.read_table(path)).cast_column("audio", datasets.Audio(decode=False))
    splits = {"test": test, "train": datasets.concatenate_datasets([test] * 6)}
    datasets.DatasetDict(splits).save_to_disk(tmp_path)
    (tmp_path / "test/cache-1.arrow").write_text("left by a transform")

    rows, expected = read_rows(tmp_path, splits=("test",)), read_rows(path)

    assert rows.drop_columns("audio_path") == expected.drop_columns("audio_path")
    last = read_rows(tmp_path / "train").slice(1199).to_pylist()[0]
    assert stored_audio(last["audio_path"], last["audio_row"], {}) == expected["audio"][-1].as_py()


def test_decoded_arrays_are_audio_and_their_times_are_no_segment(tmp_path):
    row = {"audio": {"array": SPEECH, "sampling_rate": 16_000}, "text": "hi", "start": 70.0}
    datasets.Dataset.from_list([row]).save_to_disk(tmp_path)
    assert prepare(read_rows(tmp_path))["samples"].to_pylist() == [list(SPEECH)]
