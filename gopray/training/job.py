"""`gopray train`: from sources to a model folder with its recipe and calibration."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gopray.models import spec
from gopray.sources.shard import Selection
from gopray.text.reference import Pronouncer
from gopray.training import plan
from gopray.training.examples import Example, describe, mix, read_corpus, speaker_folds
from gopray.training.heads import HeadJob, copies_of
from gopray.training.held_out import judge_head, judge_scorer
from gopray.training.lessons import LessonJob
from gopray.training.recipe import Recipe
from gopray.training.saving import CPU, save_settings, save_weights
from gopray.training.scorers import MemberJob
from gopray.training.workers import Runner, Say, Task


@dataclass(frozen=True)
class Training:
    sources: Sequence[str]
    out: Path
    cache: Path
    recipe: Recipe = field(default_factory=Recipe)
    selection: Selection = field(default_factory=Selection)
    pronouncer: Pronouncer = field(default_factory=Pronouncer)


def train_model(training: Training, run: Runner, say: Say) -> None:
    """Repeating an interrupted job goes on from its last finished epoch."""
    recipe, out = training.recipe, training.out
    plan.check_can_start(out)
    reads = plan.training_reads(training.sources, training.selection)
    encoder = spec.parse_checkpoint(recipe.encoder)
    cache = plan.open_cache(training.cache, encoder, recipe)
    corpus = read_corpus(reads, training.pronouncer, say)
    examples = mix(corpus.examples, recipe.native_hours, recipe.learner_hours)
    folds = speaker_folds(examples, recipe.folds)
    work = plan.open_work(out, recipe, examples)
    say(f"Training on {describe(examples)}, in {len(folds)} folds of speakers")

    labels = plan.FirstLabelsJob(examples, recipe, work / "labels.safetensors")
    copies = [(example, copies_of(example, recipe)) for example in examples]
    preparing: list[Task] = [
        labels,
        *plan.encode_jobs(corpus, copies, cache, bool(recipe.tuned_layers)),
    ]

    def head_job(name: str, without: Sequence[Example] = ()) -> HeadJob:
        own = [example for fold in folds if fold is not without for example in fold]
        return HeadJob(name, own, recipe, cache, examples, labels.path, work)

    members: dict[Path, list[MemberJob]] = {}
    if recipe.with_scorer and sum(any(e.is_rated for e in fold) for fold in folds) > 1:
        # A head is too sure of speech that it was trained on, so the scorer learns from others.
        final = head_job("head")
        lessons = [
            LessonJob(head_job(f"head-{number}", fold), corpus, fold)
            for number, fold in enumerate(folds)
        ]
        for number, lesson in enumerate(lessons):
            others = [other.path for other in lessons if other is not lesson]
            names = (f"scorer-{number}-{repeat}" for repeat in range(recipe.scorer_repeats))
            members[lesson.path] = [MemberJob(name, others, recipe, work) for name in names]
        scorers = [member for own in members.values() for member in own]
        run([preparing, [final, *lessons], scorers], work, say)
    else:
        final, scorers = head_job("head", folds[0]), []
        run([preparing, [final]], work, say)

    settings = save_weights(final, scorers, out)
    if members:
        figures, calibration = judge_scorer(members, spec.head_id(out))
    else:
        figures, calibration = judge_head(final.load(CPU), corpus, folds[0], spec.head_id(out))
    say("Held out: " + ", ".join(f"{name} {value:.3f}" for name, value in figures.items()))
    if calibration:
        calibration.save(out / spec.CALIBRATION)
    else:
        say("The held-out speakers have no phones rated wrong, so the model has no calibration.")
    settings |= {
        "sources": [Path(own).name if Path(own).exists() else own for own in training.sources],
        "splits": reads[0].splits,
        "held_out_figures": figures,
    }
    save_settings(final, encoder, settings, out)
    shutil.rmtree(work)
