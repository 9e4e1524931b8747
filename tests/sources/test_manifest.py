import csv

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gopray.errors import GoprayError
from tests.builders import read_rows

CLEAN = 'id,audio,text,speaker,age\n007,a.wav,"Yes, café",01,9\n008,sub/b.wav,No,02,\n'


@pytest.fixture
def read(tmp_path):
    def read(content, name="manifest.csv", **selection):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_rows(path, **selection)

    return read


def test_a_clean_manifest(read, tmp_path):
    rows = read(CLEAN).to_pydict()
    assert rows["utt_id"] == ["007", "008"]
    assert rows["speaker"] == ["01", "02"]
    assert rows["text"] == ["Yes, café", "No"]
    assert rows["audio_path"] == [str(tmp_path / "a.wav"), str(tmp_path / "sub/b.wav")]
    assert rows["extra.age"] == [9, None]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\nID;Audio;Text;Speaker;Age\n007;a.wav;Yes, café;01;9\n008;sub\\b.wav;No;02;\n",
        "id\taudio\ttext\tspeaker\tage\n007\ta.wav\tYes, café\t01\t9\n008\tsub/b.wav\tNo\t02",
        CLEAN.replace("\n", ",,\n,,,,,,\n\n"),
        CLEAN.replace(",a.wav,", ", a.wav , "),
    ],
)
def test_a_spreadsheets_copy_reads_the_same(read, saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", "is empty"),
        ("audio,text\n", "no rows"),
        ("audio,words\na.wav,hi\n", "no text column; its columns are audio, words"),
        ("a.wav,hi\nb.wav,ho\n", "no audio column"),
        ("audio,text,Text\na.wav,hi,ho\n", "two columns with one name"),
        ("audio,text\na.wav,yes, please\n", "line 2: 3 cells under 2 headings"),
        ('audio,text\na.wav,"open\nb.wav,shut"\n', "line 2: a quote swallows"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_doubtful_manifest_is_refused_with_its_cause(read, saved, message):
    with pytest.raises(GoprayError, match=message):
        read(saved)


def test_columns_can_be_named_and_the_id_defaults_to_the_stem(read):
    rows = read("clip,prompt,score\nx/a.b.wav,hi,3\n", columns={"audio": "clip", "text": "prompt"})
    assert rows.select(["utt_id", "text", "extra.source_score"]).to_pylist() == [
        {"utt_id": "a.b", "text": "hi", "extra.source_score": 3}
    ]


@pytest.mark.parametrize("layout", ["{}\n{}\n", "\ufeff{}\r\n\r\n{}", "[{},\n {}]"])
def test_json_reads_as_csv_does(read, layout):
    first = '{"id": "007", "audio": "a.wav", "text": "Yes, café", "speaker": "01", "age": 9}'
    second = '{"text": "No", "id": "008", "audio": "sub/b.wav", "speaker": "02"}'
    assert read(layout.format(first, second), "manifest.jsonl") == read(CLEAN)
    with pytest.raises(GoprayError, match="line 2: not JSON"):
        read(f"{first}\n{second[:-1]}", "manifest.jsonl")


def test_nemos_offsets_are_segments_and_its_durations_alone_are_not(read):
    row = '{"audio_filepath": "/a.wav", "text": "hi", "duration": 2.5'
    names = ["utt_id", "audio_path", "audio_start_s", "audio_end_s"]
    found = [read(row + end, "train.json") for end in ("}", ', "offset": 1}')]
    assert [list(rows.select(names).to_pylist()[0].values()) for rows in found] == [
        ["a", "/a.wav", None, None],
        ["a-0001000", "/a.wav", 1, 3.5],
    ]
    assert found[0]["split"].to_pylist() == ["train"]


def test_times_may_have_decimal_commas_or_be_ignored(read):
    saved = "audio;text;start;end\na.wav;hi;0,5;1,25\na.wav;ho;0:03;4\na.wav;hm;;4\n"
    rows = read(saved).to_pydict()
    assert (rows["audio_end_s"][0], rows["reason"]) == (1.25, [None, "bad_segment", "bad_segment"])
    assert read(saved, columns={"start": ""})["audio_end_s"].null_count == 3


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text("ab ,;\t|\"'=<é\n", min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_text_comes_back_as_written(tmp_path, texts, delimiter):
    path = tmp_path / "manifest.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [("audio", "text"), *(("a.wav", text) for text in texts)]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert read_rows(path)["text"].to_pylist() == texts
