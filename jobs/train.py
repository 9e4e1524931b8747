"""`gopray train` on the cluster that runs it: ray job submit -- python jobs/train.py SOURCE ..."""

import sys

from gopray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "--address", "auto", *sys.argv[1:]]))
