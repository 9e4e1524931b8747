"""gopray study"""

from argparse import Namespace
from functools import partial
from typing import Any

from gopray.cli.shared import given, selection_fields, without_native_logs
from gopray.cli.tables import print_table
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from gopray.text.reference import Pronouncer
from gopray.training.examples import read_corpus
from gopray.training.job import Training
from gopray.training.recipe import Recipe
from gopray.training.study import run_study
from gopray.training.workers import run_on_ray

TITLES = {
    "frame_accuracy": "Table 3: frame accuracy",
    "alignment_accuracy": "Table 4: alignment accuracy",
    "assessment": "Table 5: PCC of gop_lpr",
    "false_rejection": "Table 6: native phones that another phone beats",
}
# The mixes are small, so smaller batches give them enough steps.
SETTINGS: dict[str, Any] = {"batch_frames": 1500, "with_scorer": False}


def run(options: Namespace) -> None:
    say = partial(print, flush=True)
    recipe = Recipe(**SETTINGS | given(options, Recipe))
    selection = Selection(**selection_fields(options))
    training = Training(options.sources, options.out, options.cache, recipe, selection)
    limits = {"learners": None, "native": options.native_limit, "boundaries": None}
    reads = {
        kind: plan_reads([getattr(options, kind)], Selection(limit=limit))
        for kind, limit in limits.items()
    }
    tests = {kind: read_corpus(own, Pronouncer(), say) for kind, own in reads.items()}
    with without_native_logs():
        runner = partial(run_on_ray, options.address, options.cpus)
        tables = run_study(training, tests, options.hours, runner, say)
    for name, title in TITLES.items():
        print(f"\n{title}")
        if tables[name]:
            print_table(tables[name])
    print(f"\nThe figures are in {options.out / 'study.json'}, and the nine models beside it.")
