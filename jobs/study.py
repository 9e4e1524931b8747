"""`gopray study` on the cluster that runs it: ray job submit -- python jobs/study.py SOURCE ..."""

import sys

from gopray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["study", "--address", "auto", *sys.argv[1:]]))
