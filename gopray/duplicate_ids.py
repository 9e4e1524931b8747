"""Give distinct ids to rows that came with the same one.

This is done on the finished tables, so that planning needs no pass over every id.
"""

import pyarrow as pa
import pyarrow.compute as pc

from gopray.columns import replace_columns
from gopray.database import ask_of_rows
from gopray.run import Run

LATER_COPIES = """
    WITH repeated AS (
        SELECT utt_id, min(input_row) AS first_row FROM done GROUP BY utt_id HAVING count(*) > 1
    )
    SELECT part, list(input_row) AS rows, list(utt_id || '#' || input_row) AS ids
    FROM done JOIN repeated USING (utt_id)
    WHERE input_row > first_row
    GROUP BY part
"""
RENAMED = "SELECT count(*) AS n FROM done WHERE ends_with(utt_id, '#' || input_row)"


def rename_duplicate_ids(run: Run) -> int:
    """Add "#" and the input row to each id that an earlier row has. Returns how many have it."""
    # Again until none is left, since a source may itself have an id such as "a#1".
    while parts := ask_of_rows(run, LATER_COPIES):
        for part, rows, ids in zip(*parts.columns, strict=True):
            _rename(run, part.as_py(), rows.values, ids.values)
    return int(ask_of_rows(run, RENAMED)["n"][0].as_py())


def _rename(run: Run, part: str, rows: pa.Array, ids: pa.Array) -> None:
    """The new ids come from the files that are rewritten last, so this can be done twice."""
    tables = run.read_part(part)
    for name, table in tables.items():
        new = ids.take(pc.index_in(table["input_row"], rows))
        tables[name] = replace_columns(table, utt_id=pc.coalesce(new, table["utt_id"]))
    run.write_part(tables, part)
