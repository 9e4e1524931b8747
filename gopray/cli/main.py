"""The entry point: run the chosen command, and turn its errors into one line."""

import importlib
import os
import sys
from collections.abc import Sequence

from gopray.cli.arguments import build_parser
from gopray.cli.terminal import printable
from gopray.errors import Advice, GoprayError


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    importlib.import_module("gopray.own_process")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    try:
        importlib.import_module(f"gopray.cli.{options.command}").run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as head, has seen enough. Python's last flush must not complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (GoprayError, OSError) as error:
        _report(" ".join(str(error).splitlines()), error)
        return 1
    except KeyboardInterrupt as error:
        _report("interrupted", error)
        return 130
    return 0


def _report(message: str, error: BaseException) -> None:
    advice = (note for note in getattr(error, "__notes__", ()) if isinstance(note, Advice))
    for line in (message, *advice):
        print("gopray:", printable(line), file=sys.stderr)
