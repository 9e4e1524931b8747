"""Time the threshold search and ROC AUC on a generated run, beside pandas and scikit-learn.

Both fit on the train half and measure on the test half, for one measure, start-up included.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import duckdb
import pyarrow as pa
from timing import measure

from gopray.cli.tables import print_table
from gopray.columns import build
from gopray.measures import DEFAULT_ALPHA, GOP_COLUMNS
from gopray.run import Run
from gopray.schemas import TABLES

PHONES_EACH = 40
PART_ROWS = 1_000_000
QUERY = """
    SET memory_limit = '{}';
    SELECT threshold, mcc, roc_auc FROM agreement(search := '{}', only_measure := 'gop_af')
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=10, help="of phone rows (10)")
    parser.add_argument("--memory-limit", default="3GB", help="DuckDB's (3GB)")
    parser.add_argument("--no-peer", action="store_true", help="leave pandas out")
    parser.add_argument("--all", action="store_true", help="also time evaluate and report whole")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="gopray-benchmark-") as run:
        generate(Run(Path(run)), options.millions)
        commands = {
            f"gopray sql, {search}": [
                "-m",
                "gopray",
                "sql",
                run,
                QUERY.format(options.memory_limit, search),
            ]
            for search in ("exact", "percentile")
        }
        if not options.no_peer:
            commands["pandas, percentile"] = [str(Path(__file__).with_name("plain_sweep.py")), run]
        if options.all:
            commands |= {
                f"gopray {name}": ["-m", "gopray", name, run] for name in ("evaluate", "report")
            }
        results = {name: measure([sys.executable, *command]) for name, command in commands.items()}
    print(f"\n{options.millions} million phones")
    print_table(
        [
            {"job": name, "seconds": took, "peak GB": peak / 1e9}
            for name, (took, peak) in results.items()
        ]
    )


def generate(run: Run, millions: int) -> None:
    """4% of phones are wrong, and each GOP is the rating plus noise, so that few values tie."""
    model = {"name": "generated", "id": "none"}
    settings = {"selection": {"columns": {}}, "settings": {"alpha": DEFAULT_ALPHA}}
    run.write_record({"finished": True, "model": model, "calibration": None, **settings})
    gops = ", ".join(
        f"human_score + 2 * (random() + random() + random()) AS {name}" for name in GOP_COLUMNS
    )
    empty = {name: schema.empty_table() for name, schema in TABLES.items()}
    with duckdb.connect() as connection:
        connection.execute("SELECT setseed(0)").fetchall()
        for start in range(0, millions * 1_000_000, PART_ROWS):
            rows = connection.sql(f"""
                SELECT n // {PHONES_EACH} AS input_row, 'utterance-' || input_row AS utt_id,
                       'speaker-' || input_row // 100 AS speaker, 4.0 AS duration_s,
                       ['train', 'test'][1 + input_row // 100 % 2] AS split,
                       n % {PHONES_EACH} AS phone_index, phone_index // 4 AS word_index,
                       ['AA', 'K', 'TH', 'S'][1 + n % 4] AS phone, phone AS heard,
                       human_score, {gops}
                FROM (SELECT n, CASE WHEN random() < 0.04 THEN 0 ELSE 2 END AS human_score
                      FROM range({start}, {start + PART_ROWS}) AS numbers(n))
            """).to_arrow_table()
            assert rows is not None
            every = {"phones": 1, "words": 4, "utterances": PHONES_EACH}
            tables = {name: _shaped(rows[::step], TABLES[name]) for name, step in every.items()}
            run.write_part(empty | tables, f"part-{start // PHONES_EACH:012d}")


def _shaped(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    absent = [name for name in schema.names if name not in rows.column_names]
    return build(schema, dict.fromkeys(absent, pa.nulls(len(rows))), rows)


if __name__ == "__main__":
    main()
