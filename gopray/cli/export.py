"""gopray export"""

from argparse import Namespace

from gopray.cli.shared import open_finished
from gopray.exporting import WRITERS, export


def run(options: Namespace) -> None:
    formats, out = options.format or list(WRITERS), options.out or options.run / "export"
    export(open_finished(options), out, formats)
    print(f"Wrote {', '.join(formats)} to {out}")
