"""Shi et al. 2023's nine mixes of native and learner speech, scaled down, and its Tables 3 to 6."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gopray.database import fetch, open_tables
from gopray.documents import read_json, write_document
from gopray.errors import GoprayError
from gopray.models.spec import parse_checkpoint
from gopray.storage import replacing
from gopray.training import plan
from gopray.training.examples import Corpus, Example, describe, mix, read_corpus, speaker_folds
from gopray.training.heads import HeadJob, TrainedHead, copies_of
from gopray.training.job import Training
from gopray.training.saving import save_settings, save_weights
from gopray.training.transcripts import MASKED, read_first_labels, stretched
from gopray.training.workers import Runner, Say, Task

FORMAT_VERSION = 1
PAPER_HOURS = 960
# The paper's Table 2: native hours, learner hours and transcripts.
CONDITIONS = {
    "DFSMN_1": (960, 0, "informed"),
    "DFSMN_2": (0, 960, "informed"),
    "DFSMN_3": (0, 960, "reference"),
    "DFSMN_4": (480, 480, "informed"),
    "DFSMN_5": (480, 480, "reference"),
    "DFSMN_6": (960, 10, "informed"),
    "DFSMN_7": (960, 10, "reference"),
    "DFSMN_8": (960, 1430, "informed"),
    "DFSMN_9": (960, 1430, "reference"),
}
# Its Table 5 also has this model align for those.
ALIGNER, CROSSED = "DFSMN_2", ("DFSMN_1", "DFSMN_3", "DFSMN_4", "DFSMN_5", "DFSMN_6", "DFSMN_7")
LEVELS = """
    SELECT subset AS learners, phone_pcc, word_pcc, sentence_pcc
    FROM (FROM levels('same-data', 'age_group') UNION ALL FROM levels('same-data'))
    WHERE measure = 'gop_lpr'
"""
# Each table's name, the test speech that it is measured on, and its query.
TABLES = {
    "alignment_accuracy": ("boundaries", "SELECT * EXCLUDE (subset, split) FROM boundaries()"),
    "assessment": ("learners", LEVELS),
    "false_rejection": (
        "native",
        "SELECT count(*) AS phones, share(gop_lpr < 0) AS beaten FROM phones",
    ),
}
Tables = dict[str, list[dict[str, Any]]]


def run_study(
    training: Training, tests: Mapping[str, Corpus], hours: float, run: Runner, say: Say
) -> Tables:
    """`hours` stands for the paper's 960. `tests` has the kinds of speech named in `TABLES`."""
    recipe, out = training.recipe, training.out
    plan.check_can_start(out)
    reads = plan.training_reads(training.sources, training.selection)
    encoder = parse_checkpoint(recipe.encoder)
    cache = plan.open_cache(training.cache, encoder, recipe)
    corpus = read_corpus(reads, training.pronouncer, say)
    everything = mix(corpus.examples, recipe.native_hours, None)
    development, *folds = speaker_folds(everything, recipe.folds)
    pool = sorted((example for fold in folds for example in fold), key=lambda own: own.key)
    _check_enough(pool, hours)
    work = plan.open_work(out, replace(recipe, learner_hours=hours), everything)

    labels = {
        kind: plan.FirstLabelsJob(
            everything, replace(recipe, transcripts=kind), work / f"{kind}.labels"
        )
        for kind in ("informed", "reference")
    }
    heads = {}
    for name, (native, learner, kind) in CONDITIONS.items():
        native_hours, learner_hours = (own * hours / PAPER_HOURS for own in (native, learner))
        own = replace(
            recipe, native_hours=native_hours, learner_hours=learner_hours, transcripts=kind
        )
        examples = mix(pool, native_hours, learner_hours)
        heads[name] = HeadJob(name, examples, own, cache, pool, labels[kind].path, work)
        say(f"{name}: {describe(examples)}")
    copies = [(example, copies_of(example, recipe)) for example in everything]
    preparing: list[Task] = [*labels.values(), *plan.encode_jobs(corpus, copies, cache, False)]
    for test in tests.values():
        preparing += plan.encode_jobs(test, [(own, 1) for own in test.examples], cache, False)
    measuring = [Measurement(head, head, development, tests) for head in heads.values()]
    measuring += [Measurement(heads[ALIGNER], heads[name], (), tests) for name in CROSSED]
    run([preparing, list(reversed(heads.values())), measuring], work, say)

    for name, head in heads.items():
        save_settings(head, encoder, save_weights(head, (), out / name), out / name)
    found = [read_json(own.path) for own in measuring]
    tables = {name: [row for own in found for row in own.get(name, ())] for name in found[0]}
    write_document(out / "study.json", "study", FORMAT_VERSION, {"hours": hours, **tables})
    shutil.rmtree(work)
    return tables


def _check_enough(pool: Sequence[Example], hours: float) -> None:
    for column, kind in enumerate(("native", "rated")):
        needed = max(float(own[column]) for own in CONDITIONS.values()) * hours / PAPER_HOURS
        if sum(own.seconds for own in pool if own.is_rated == bool(column)) / 3600 < needed:
            raise GoprayError(
                f"the study needs {needed:.2f} h of {kind} speech beside the held-out speakers, "
                f"and has {describe(pool)}; lower --hours"
            )


@dataclass(frozen=True)
class Measurement:
    aligner: HeadJob
    scorer: HeadJob
    development: Sequence[Example]
    tests: Mapping[str, Corpus]

    @property
    def path(self) -> Path:
        return self.scorer.folder / f"{self.aligner.name}-{self.scorer.name}.json"

    def __call__(self, device: torch.device, say: Say) -> None:
        if self.path.exists():
            return
        head, names = self.scorer.load(device), {"model": self.scorer.name}
        guide = None if self.aligner.name == self.scorer.name else self.aligner.load(device)
        found: Tables = {}
        if not guide:
            found["frame_accuracy"] = [names | {"accuracy": self._frame_accuracy(head)}]
        for table, (speech, query) in TABLES.items():
            if not guide or table == "assessment":
                corpus = self.tests[speech]
                own = {"aligned_by": self.aligner.name} if table == "assessment" else {}
                with open_tables(head.tables(corpus, corpus.examples, guide)) as connection:
                    found[table] = [own | names | row for row in fetch(connection, query)]
        with replacing(self.path) as unfinished:
            unfinished.write_text(json.dumps(found))
        say(f"Measured {self.scorer.name}, aligned by {self.aligner.name}")

    def _frame_accuracy(self, head: TrainedHead) -> float:
        """Against the Gaussian HMM's states, on the held-out speakers."""
        labels, is_right = read_first_labels(self.scorer.first_labels), []
        for example in self.development:
            steps = head.frames([(example, 0)])[0].steps
            assert steps is not None
            known = stretched(labels[example.key], len(steps))
            is_right.append((steps.argmax(axis=1) == known)[known != MASKED])
        return float(np.concatenate(is_right).mean())
