"""A run, on a disk or an object store: run.json, and a folder of Parquet files for each table.

The files of one name in the four folders are a part, and hold the same utterances.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gopray.documents import read_document, write_document
from gopray.errors import GoprayError
from gopray.files import OBJECT_STORES, exists, is_url, read_bytes
from gopray.locking import Lock
from gopray.schemas import TABLES
from gopray.storage import (
    UNFINISHED_SUFFIX,
    names_in,
    publish,
    remove,
    remove_folder,
    write_bytes,
)

FORMAT_VERSION = 1
RECORD, SUFFIX = "run.json", ".parquet"
# Holds the lock, and the parts that workers have written and the driver has yet to publish.
WORK = ".unfinished"


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.name = str(folder)
        # Elsewhere, a file that is being written could be read.
        if is_url(folder) and not self.name.startswith(OBJECT_STORES):
            raise GoprayError(
                f"a run must be a folder, or in an object store (s3://), not {folder}"
            )
        self.folder = self.name.rstrip("/") if is_url(folder) else os.path.realpath(folder)
        self.work = f"{self.folder}/{WORK}"

    def has_record(self) -> bool:
        return exists(f"{self.folder}/{RECORD}")

    def lock(self) -> Lock:
        return Lock(self.work, self.name)

    def discard_if_empty(self) -> None:
        """Clear away a run that failed before its first row, so that it can be tried otherwise."""
        if not self.parts():
            for name in TABLES:
                remove_folder(f"{self.folder}/{name}")
            remove(f"{self.folder}/{RECORD}")

    def write_record(self, record: dict[str, Any]) -> None:
        write_document(f"{self.folder}/{RECORD}", "run", FORMAT_VERSION, record)

    def read_record(self) -> dict[str, Any]:
        if not self.has_record():
            raise GoprayError(f"{self.name} is not a run; give the --out folder of `gopray score`")
        return read_document(f"{self.folder}/{RECORD}", "run", FORMAT_VERSION)

    def check_readable(self) -> None:
        state = "damaged" if self.read_record().get("finished") else "unfinished"
        for name in TABLES:
            if not self.parts([name]):
                raise GoprayError(f"the run {self.name} is {state}: its {name} table has no files")

    def part_path(self, table: str, part: str) -> str:
        return f"{self.folder}/{table}/{part}{SUFFIX}"

    def parts(self, tables: Iterable[str] = TABLES) -> list[str]:
        files = (file for name in tables for file in names_in(f"{self.folder}/{name}"))
        return sorted({file.removesuffix(SUFFIX) for file in files if file.endswith(SUFFIX)})

    def read_part(self, part: str) -> dict[str, pa.Table]:
        paths = {name: self.part_path(name, part) for name in TABLES}
        found = {name: read_bytes(path) for name, path in paths.items() if exists(path)}
        return {name: pq.ParquetFile(pa.BufferReader(own)).read() for name, own in found.items()}

    def write_part(self, tables: Mapping[str, pa.Table], part: str) -> None:
        """In the order of `TABLES`, as a part is always written: see `publish_part`."""
        for name in (name for name in TABLES if name in tables):
            write_bytes(self.part_path(name, part), _parquet(tables[name]))

    def stage_part(self, tables: Mapping[str, pa.Table], part: str) -> None:
        for name in TABLES:
            write_bytes(f"{self.work}/{part}.{name}", _parquet(tables[name]))

    def publish_part(self, part: str, tables: set[str]) -> None:
        """A row is done once it is in utterances or rejects, so its phones and words go first."""
        for name in TABLES:
            if name in tables:
                publish(f"{self.work}/{part}.{name}", self.part_path(name, part))
            else:
                remove(f"{self.work}/{part}.{name}")

    def complete_tables(self) -> None:
        """A job stopped while it published its only part may have left a table with no file."""
        missing = (name for name in TABLES if not self.parts([name]))
        self.write_part({name: TABLES[name].empty_table() for name in missing}, "part-empty")

    def remove_part(self, part: str) -> None:
        for name in reversed(TABLES):
            remove(self.part_path(name, part))

    def sweep(self) -> None:
        """Remove what a job left half done."""
        for part in set(self.parts(["phones", "words"])) - set(self.parts(["utterances"])):
            self.remove_part(part)
        for folder in (self.folder, *(f"{self.folder}/{name}" for name in TABLES)):
            for file in filter(_is_leftover, names_in(folder)):
                remove(f"{folder}/{file}")


def _parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return bytes(sink.getvalue())


def _is_leftover(name: str) -> bool:
    return name.endswith(UNFINISHED_SUFFIX) and name.startswith((RECORD, "part-"))


def check_is_new(folder: str | Path) -> None:
    is_file = not is_url(folder) and os.path.isfile(folder)
    names = [] if is_file else [own for own in names_in(str(folder)) if not _is_leftover(own)]
    if is_file or set(names) - {WORK}:
        state = "already holds a run" if RECORD in names else "is not an empty folder"
        raise GoprayError(f"{folder} {state}; choose another --out, or delete it")
