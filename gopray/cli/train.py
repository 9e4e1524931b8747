"""gopray train"""

import shlex
from argparse import Namespace
from functools import partial

from gopray.cli.shared import given, selection_fields, without_native_logs
from gopray.sources.shard import Selection
from gopray.text.lexicon import read_lexicon
from gopray.text.reference import Pronouncer
from gopray.training.job import Training, train_model
from gopray.training.recipe import Recipe
from gopray.training.workers import run_on_ray


def run(options: Namespace) -> None:
    training = Training(
        options.sources,
        options.out,
        options.cache,
        Recipe(**given(options, Recipe)),
        Selection(**selection_fields(options)),
        Pronouncer(read_lexicon(options.lexicon) if options.lexicon else {}),
    )
    runner = partial(run_on_ray, options.address, options.cpus)
    with without_native_logs():
        train_model(training, runner, partial(print, flush=True))
    print(f"Use it with: gopray score --model {shlex.quote(str(options.out))} ...")
