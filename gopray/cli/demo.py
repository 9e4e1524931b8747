"""gopray demo"""

import shlex
import tempfile
from argparse import Namespace
from pathlib import Path

from gopray import demo
from gopray.cli.score import score
from gopray.cli.tables import print_table
from gopray.database import fetch, open_run
from gopray.evaluation.answers import Options
from gopray.pipeline.job import Job
from gopray.report.page import write_report

FOLDER = Path(demo.__file__).parent


def run(options: Namespace) -> None:
    out = options.out or Path(tempfile.mkdtemp(prefix="gopray-demo-"))
    print("Scoring synthetic clips. In some, the voice was made to say one phone wrongly.")
    finished = score(Job([str(FOLDER / "manifest.csv")], str(out)))
    with open_run(finished) as connection:
        findings = fetch(connection, (FOLDER / "findings.sql").read_text())
        phones = fetch(connection, "FROM overview()")[0]["phones"]
    planted = [row for row in findings if row["planted"]]
    flagged = sum(row["mispronounced"] for row in planted)
    noticed = sum(row["heard"] != row["phone"] for row in planted)
    print()
    print_table(findings)
    print(
        f"\nOf {len(planted)} planted errors, {noticed} were heard as something else and "
        f"{flagged} flagged as mispronounced.\nOf the other {phones - len(planted)} phones, "
        f"it flagged {len(findings) - len(planted)}."
    )
    print(f'Query it: gopray sql {shlex.quote(str(out))} "FROM words ORDER BY score LIMIT 10"')
    print(f"Open the report: {Path(write_report(finished, Options(), None)).resolve().as_uri()}")
