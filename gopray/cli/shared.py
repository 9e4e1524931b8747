"""What several commands need: their options as records."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from gopray.run import Run

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


def given(options: Namespace, record: "type[DataclassInstance]") -> dict[str, Any]:
    """The options that the user set, among the fields of a dataclass."""
    values = {field.name: getattr(options, field.name, None) for field in fields(record)}
    return {name: value for name, value in values.items() if value is not None}


def selection_fields(options: Namespace) -> dict[str, Any]:
    return {
        "splits": tuple(options.split or ()),
        "limit": options.limit,
        "config": options.config,
        "revision": options.revision,
        "columns": dict(options.column or ()),
    }


def open_finished(options: Namespace) -> Run:
    """The run that the command names, with a warning if its job did not reach the end."""
    run = Run(options.run)
    if not run.read_record().get("finished"):
        print(f"gopray: {run.name} is unfinished, so some rows are missing", file=sys.stderr)
    return run


@contextmanager
def without_native_logs() -> Iterator[None]:
    """Ray's C++ core prints a false alarm in every job, and announces any log level set.

    Its lines are still in Ray's log files, and Python's own standard error is kept.
    """
    with open(os.dup(2), "w", buffering=1, errors="backslashreplace") as kept:
        try:
            with open(os.devnull, "w") as nowhere, redirect_stderr(kept):
                os.dup2(nowhere.fileno(), 2)
                yield
        finally:
            os.dup2(kept.fileno(), 2)
