import csv
from pathlib import Path

import datasets
import pandas as pd
import pytest
import textgrid

from gopray.columns import replace_columns
from gopray.errors import GoprayError
from gopray.exporting import export
from tests.builders import CLIP_TEXT, read_table, source_rows, write_run

IDS = ["plain", "../up", "=1+1", 'two "words"', "x" * 300, "x" * 301, "NUL"]


@pytest.fixture(scope="module")
def run(score, tmp_path_factory):
    skipping = {"text": CLIP_TEXT.replace("park", "park yesterday"), "audio_start_s": 0.02}
    rows = source_rows(skipping, *[{}] * (len(IDS) - 1), {"audio": b""})
    tables = score(replace_columns(rows, utt_id=[*IDS, "@bad"]))
    run = write_run(tmp_path_factory.mktemp("run"), tables)
    export(run, Path(run.folder, "export"), ["textgrid", "ctm", "csv"])
    return run


def test_textgrids_are_read_back_by_another_library(run):
    paths = list((Path(run.folder, "export")).rglob("*.TextGrid"))
    assert len(paths) == len(IDS)
    assert {path.parent.name for path in paths} == {"textgrids"}
    grid = textgrid.TextGrid.fromFile(Path(run.folder, "export/textgrids/plain.TextGrid"))
    phones = read_table(run.folder, "phones").to_pandas().query("utt_id == 'plain' and not omitted")

    def marked(name):
        return [interval for interval in grid.getFirst(name) if interval.mark]

    assert [interval.mark for interval in marked("words")] == CLIP_TEXT[:-1].upper().split()
    assert [interval.mark for interval in marked("phones")] == list(phones.phone)
    assert [own.minTime for own in marked("heard")] == pytest.approx(list(phones.start_s + 0.02))
    scores = [float(interval.mark) for interval in marked("phone scores")]
    assert scores == pytest.approx(list(phones.score), abs=0.006)
    assert [point.mark for point in grid.getFirst("omitted")] == ["YESTERDAY"]


def test_ctm_has_six_fields_for_each_word_that_was_read(run):
    lines = [
        line.split() for line in (Path(run.folder, "export/words.ctm")).read_text().splitlines()
    ]
    words = read_table(run.folder, "words").to_pandas().query("not omitted")
    assert {len(line) for line in lines} == {6}
    assert [line[4] for line in lines] == list(words.word)
    assert [float(line[2]) + float(line[3]) for line in lines] == pytest.approx(list(words.end_s))


def test_csv_cells_are_no_formulas(run):
    def column(table, name):
        with (Path(run.folder, f"export/{table}.csv")).open(newline="") as file:
            return [row[name] for row in csv.DictReader(file)]

    assert column("utterances", "utt_id") == [own.replace("=", "'=") for own in IDS]
    assert column("rejects", "utt_id") == ["'@bad"]
    assert column("phones", "heard") == read_table(run.folder, "phones")["heard"].to_pylist()


def test_nothing_is_overwritten(run):
    with pytest.raises(GoprayError, match="already exists"):
        export(run, Path(run.folder, "export"), ["csv"])


def test_a_run_loads_with_pandas_and_datasets(run, tmp_path):
    expected = read_table(run.folder, "phones")
    assert len(pd.read_parquet(Path(run.folder, "phones"))) == len(expected)
    files = str(Path(run.folder, "phones/*.parquet"))
    loaded = datasets.Dataset.from_parquet(files, cache_dir=str(tmp_path))
    assert list(loaded["score"]) == expected["score"].to_pylist()
