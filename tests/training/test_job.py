import json
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from gopray.errors import GoprayError
from gopray.models.runtime import load_model
from gopray.models.spec import resolve_model
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from gopray.text.reference import Pronouncer
from gopray.training.examples import read_corpus
from gopray.training.job import Training, train_model
from gopray.training.recipe import Recipe
from gopray.training.study import CONDITIONS, CROSSED, run_study
from tests.builders import gopray, score_rows

CPU = torch.device("cpu")
SMALL = {"width": 16, "hidden": 32, "blocks": 1, "epochs": 2, "folds": 2, "scorer_epochs": 2}


def run_here(phases, work, say):
    for task in (task for tasks in phases for task in tasks):
        task(CPU, say)


@pytest.fixture(scope="module")
def training(data, tiny_whisper, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    sources = [str(data / "speechocean762"), str(data / "LibriSpeech")]
    small = Recipe(str(tiny_whisper), (1, 2), learner_hours=0.05, native_hours=0.03, **SMALL)

    def training(out, splits=("train", "test-clean"), limit=None, **changes):
        return Training(sources, out, cache, replace(small, **changes), Selection(splits, limit))

    return training


def scored(folder, rows):
    spec = resolve_model(folder)
    return score_rows(rows, load_model(spec, CPU), spec)


def test_an_interrupted_job_ends_with_the_model_of_an_undisturbed_one(
    training, learner_rows, tmp_path
):
    first, again = [], []
    train_model(training(tmp_path / "first"), run_here, first.append)

    def interrupt(line):
        if line.startswith("head-0: epoch 1"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_model(training(tmp_path / "again"), run_here, interrupt)
    with pytest.raises(GoprayError, match="unfinished job with other seed"):
        train_model(training(tmp_path / "again", seed=1), run_here, again.append)
    train_model(training(tmp_path / "again"), run_here, again.append)

    assert resolve_model(tmp_path / "first").id == resolve_model(tmp_path / "again").id
    assert any(line.startswith("Encoded") for line in first)
    assert not any(line.startswith(("Encoded", "head:", "head-0: epoch 1")) for line in again)
    losses = [float(line.split("loss ")[1]) for line in first if line.startswith("head:")]
    assert losses[1] < losses[0]
    tables = scored(tmp_path / "again", learner_rows)
    assert (
        tables["phones"]["score"].null_count
        == tables["utterances"]["fluency_score"].null_count
        == 0
    )
    assert {path.suffix for path in (tmp_path / "again").iterdir()} == {".json", ".safetensors"}
    with pytest.raises(GoprayError, match="not an empty folder"):
        train_model(training(tmp_path / "again"), run_here, again.append)


def test_a_tuned_encoder_changes_only_its_top_and_is_saved(
    training, tiny_whisper, learner_rows, tmp_path
):
    train_model(training(tmp_path / "tuned", tuned_layers=1, epochs=1), run_here, print)

    folders = (tiny_whisper, tmp_path / "tuned/encoder")
    before, after = (load_file(folder / "model.safetensors") for folder in folders)
    changed = {name.split(".")[3] for name in after if not torch.equal(before[name], after[name])}
    assert changed == {"1"}
    moved = (tmp_path / "tuned").rename(tmp_path / "moved")
    assert scored(moved, learner_rows)["words"]["score"].null_count == 0


def test_the_command_trains_on_ray_and_keeps_test_speech_out(
    data, tiny_xlsr, learner_rows, tmp_path
):
    sources = [data / "speechocean762", data / "LibriSpeech"]
    options = ["--encoder", tiny_xlsr, "--layers", "1,2", "--epochs", 1, "--no-scorer"]
    options += ["--learner-hours", 0.05, "--cache", tmp_path / "cache", "--out", tmp_path / "model"]

    result = gopray("train", *sources, *options)

    assert (result.returncode, result.stderr) == (0, "")
    assert "head: epoch 1 of 1" in result.stdout
    settings = json.loads((tmp_path / "model/model.json").read_text())
    assert (settings["splits"], settings["scorer"]) == (["train"], None)
    assert "0.00 h of 0 native" in settings["data"]
    phones = scored(tmp_path / "model", learner_rows)["phones"]
    assert phones["raw_score"].null_count == len(phones) > phones["score"].null_count == 0


def test_a_job_that_cannot_work_says_why(training, tmp_path):
    for changes, message in [
        ({"limit": 3}, "two speakers"),
        ({"layers": (2, 3)}, "has 2 layers"),
        ({"tuned_layers": 2}, "must stay frozen"),
    ]:
        with pytest.raises(GoprayError, match=message):
            train_model(training(tmp_path / "model", **changes), run_here, print)


def test_the_study_gives_the_papers_tables_and_nine_models(data, training, tmp_path):
    sources = {"learners": "speechocean762", "native": "LibriSpeech", "boundaries": "timit"}
    tests = {
        kind: read_corpus(plan_reads([str(data / own)], Selection(limit=3)), Pronouncer(), print)
        for kind, own in sources.items()
    }
    study = training(tmp_path / "study", epochs=1, learner_copies=1, native_copies=1)

    with pytest.raises(GoprayError, match="lower --hours"):
        run_study(study, tests, 1.0, run_here, print)
    tables = run_study(study, tests, 0.01, run_here, print)

    for name in ("frame_accuracy", "alignment_accuracy", "false_rejection"):
        assert [row["model"] for row in tables[name]] == list(CONDITIONS)
    pairs = [
        (row["aligned_by"], row["model"])
        for row in tables["assessment"]
        if row["learners"] == "all"
    ]
    assert pairs == [(name, name) for name in CONDITIONS] + [("DFSMN_2", name) for name in CROSSED]
    assert len({resolve_model(tmp_path / "study" / name).id for name in CONDITIONS}) == 9
