"""What the default precision changes, against float32, on rated speech."""

import argparse
import glob
import tempfile

import gopray
from gopray.cli.shared import without_native_logs
from gopray.cli.tables import print_table
from gopray.database import fetch

CHANGES = """
    SELECT count(*) AS phones, pcc(own.{0}, exact.{0}) AS correlation,
           pcc(exact.{0}, exact.human_score) AS "float32's PCC",
           pcc(own.{0}, own.human_score) AS pcc,
           count_if(own.mispronounced != exact.mispronounced) AS "flags changed"
    FROM phones AS own JOIN run_table(?, 'phones') AS exact USING (input_row, phone_index)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--model")
    parser.add_argument("--limit", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="gopray-precision-") as out, without_native_logs():
        for precision in ("auto", "float32"):
            how = gopray.Options(model=options.model, precision=precision)
            gopray.score(options.source, f"{out}/{precision}", how, limit=options.limit)
        with gopray.open_run(f"{out}/auto") as connection:
            exact = glob.escape(f"{out}/float32")
            rows = [
                {"measure": name} | fetch(connection, CHANGES.format(name), exact)[0]
                for name in ("score", "gop_af")
            ]
    print_table(rows)


if __name__ == "__main__":
    main()
