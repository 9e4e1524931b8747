import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from gopray.errors import GoprayError
from gopray.models.hub import Checkpoint
from gopray.models.spec import DEFAULT_MODEL, resolve_model
from tests.sources.fake_hub import NAME, commit, fake_hub


def test_the_default_ships_small_with_its_recipe_and_calibration(default_spec):
    assert sum(path.stat().st_size for path in DEFAULT_MODEL.iterdir()) < 25_000_000
    assert default_spec.calibration.model == default_spec.id
    settings = json.loads((DEFAULT_MODEL / "model.json").read_text())
    assert all(split.startswith("train") for split in settings["splits"])
    assert settings["recipe"]["encoder"].endswith(default_spec.checkpoint.revision)


def test_a_letter_model_is_refused(wav2vec2_base):
    with pytest.raises(GoprayError, match="writes letters, not phones"):
        resolve_model(wav2vec2_base)


def test_a_calibration_for_another_model_is_refused(tiny_xlsr):
    assert resolve_model(str(tiny_xlsr)).calibration is None
    with pytest.raises(GoprayError, match="fitted for another model"):
        resolve_model(str(tiny_xlsr), DEFAULT_MODEL / "calibration.json")


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("config.json", {"architectures": ["Wav2Vec2Model"]}, "not a CTC checkpoint"),
        ("preprocessor_config.json", {"sampling_rate": 8000}, "8000 Hz"),
        ("vocab.json", None, "no vocab.json"),
        ("model.safetensors", None, "has no weights"),
    ],
)
def test_an_unfit_checkpoint_is_refused(tiny_xlsr, tmp_path, file, changes, message):
    path = shutil.copytree(tiny_xlsr, tmp_path / "model") / file
    if changes:
        path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))
    else:
        path.unlink()
    with pytest.raises(GoprayError, match=message):
        resolve_model(str(path.parent))


def test_a_model_from_a_later_release_is_refused(tmp_path):
    path = shutil.copytree(DEFAULT_MODEL, tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format_version": 99}))
    with pytest.raises(GoprayError, match="format version 99"):
        resolve_model(str(path.parent))


def test_a_nodes_workers_download_the_weights_once(tiny_xlsr, tmp_path):
    files = {path.name: path.read_bytes() for path in tiny_xlsr.iterdir()}
    spec = replace(resolve_model(tiny_xlsr), checkpoint=Checkpoint(NAME, commit("main")))
    (tmp_path / "spec").write_bytes(pickle.dumps(replace(spec, files=[tmp_path / "elsewhere"])))
    fetch = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).fetch())"

    with fake_hub({"main": files}) as (address, sent):
        node = os.environ | {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path / "cache")}
        work = partial(subprocess.check_output, env=node, text=True)
        with ThreadPoolExecutor(3) as workers:
            folders = set(workers.map(work, [[sys.executable, "-c", fetch, tmp_path / "spec"]] * 3))

    (folder,) = folders
    assert Path(folder.strip(), "model.safetensors").read_bytes() == files["model.safetensors"]
    assert [path for path, _ in sent].count("model.safetensors") == 1
