import json
import shutil

import pytest

from gopray.errors import GoprayError
from gopray.models.spec import DEFAULT_MODEL, resolve_model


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
