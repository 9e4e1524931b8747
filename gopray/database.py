"""A run as a DuckDB connection, with its tables and the macros of sql/."""

import glob
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import fsspec
import pyarrow as pa

from gopray.errors import GoprayError, first_line
from gopray.files import is_url
from gopray.run import Run
from gopray.schemas import TABLES

Connection = duckdb.DuckDBPyConnection

# The wheel has sql/ inside the package; a checkout has it alongside.
SQL_FOLDER = next(
    folder / "sql" for folder in Path(__file__).parents[:2] if (folder / "sql").is_dir()
)
# These scripts load in a tenth of the time of all.
TABLES_ALONE = "00_*"


def _connect() -> Connection:
    spill = tempfile.mkdtemp(prefix="gopray-")
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": spill}
    connection = duckdb.connect(config=settings)
    weakref.finalize(connection, shutil.rmtree, spill, ignore_errors=True)
    connection.execute("SET enable_progress_bar = false")
    return connection


@contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        lines = str(error).split("\n\nLINE ")[0]
        raise GoprayError(" ".join(lines.split()) or first_line(error)) from error


def _load_scripts(connection: Connection, scripts: str = "*", skip: str | None = None) -> None:
    for path in sorted(SQL_FOLDER.glob(f"{scripts}.sql")):
        if path.name != skip:
            connection.execute(path.read_text(encoding="utf-8"))


def run_pattern(connection: Connection, run: Run) -> str:
    """The run's folder as DuckDB must be given it, which reads paths as patterns."""
    scheme = run.folder.partition("://")[0]
    if is_url(run.folder) and not connection.filesystem_is_registered(scheme):
        # Its own, so that listings are kept as long as the connection. DuckDB asks for the ranges
        # that it needs, and reading ahead would fetch every column.
        exact = {"default_cache_type": "none"} if scheme == "s3" else {}
        connection.register_filesystem(fsspec.filesystem(scheme, skip_instance_cache=True, **exact))
        connection.execute("SET parquet_metadata_cache = true")
    return glob.escape(run.folder)


def connect_to_run(run: Run, scripts: str = "*") -> Connection:
    run.check_readable()
    connection = _connect()
    with _in_one_line():
        connection.execute("SET VARIABLE run = ?", [run_pattern(connection, run)])
        _load_scripts(connection, scripts)
    return connection


@contextmanager
def open_run(run: Run, scripts: str = "*") -> Iterator[Connection]:
    with _in_one_line(), connect_to_run(run, scripts) as connection:
        yield connection


def ask_of_rows(run: Run, query: str) -> pa.Table:
    """The query has `done`: the `utt_id`, `input_row` and `part` of each row that is done."""
    with _in_one_line(), _connect() as connection:
        folder = run_pattern(connection, run)
        tables = [
            f"{folder}/{name}/*.parquet" for name in ("utterances", "rejects") if run.parts([name])
        ]
        done = r"""
            WITH done AS (
                SELECT utt_id, input_row, parse_filename("the file", true) AS part
                FROM read_parquet(?, hive_partitioning = false, filename = 'the file')
            )
        """
        return connection.sql(f"{done} FROM ({query})", params=[tables]).to_arrow_table()


@contextmanager
def open_tables(tables: Mapping[str, pa.Table]) -> Iterator[Connection]:
    """The same macros over tables in memory. A run's tables that are not given are empty."""
    empty = {name: schema.empty_table() for name, schema in TABLES.items()}
    with _in_one_line(), _connect() as connection:
        for name, table in {**empty, **tables}.items():
            connection.register(name, table)
        _load_scripts(connection, skip="00_tables.sql")
        yield connection


def fetch(connection: Connection, query: str, *parameters: object) -> list[dict[str, Any]]:
    result = connection.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
