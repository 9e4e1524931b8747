from gopray.duplicate_ids import rename_duplicate_ids
from tests.builders import read_table, run_tables, write_run


def test_later_copies_are_numbered_in_every_table_until_all_differ(tmp_path):
    rows = [{"utt_id": name, "input_row": n} for n, name in enumerate(["a", "b", "a#3", "a", "b"])]
    run = write_run(tmp_path, run_tables(utterances=rows[:3], phones=rows[:3]))
    run.write_part(run_tables(utterances=rows[3:4], phones=rows[3:4], rejects=rows[4:]), "part-3")

    assert rename_duplicate_ids(run) == 2

    for name in ("utterances", "phones"):
        assert read_table(tmp_path, name)["utt_id"].to_pylist() == ["a", "b", "a#3", "a#3#3"]
    assert read_table(tmp_path, "rejects")["utt_id"].to_pylist() == ["b#4"]
