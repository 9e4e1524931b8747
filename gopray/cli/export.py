"""gopray export"""

from argparse import Namespace
from pathlib import Path

from gopray.cli.shared import open_finished
from gopray.errors import GoprayError
from gopray.exporting import WRITERS, export
from gopray.files import is_url


def run(options: Namespace) -> None:
    if is_url(options.run) and not options.out:
        raise GoprayError("a run in an object store needs --out, a folder on this machine")
    formats, out = options.format or list(WRITERS), options.out or Path(options.run, "export")
    export(open_finished(options), out, formats)
    print(f"Wrote {', '.join(formats)} to {out}")
