import json
import os
import shutil
from pathlib import Path

import hypothesis
import pytest
import torch

# Triton reads it as it is imported, which Transformers may do.
os.environ["TRITON_INTERPRET"] = str(int(not torch.cuda.is_available()))

import transformers

from gopray.models.runtime import load_model
from gopray.models.spec import parse_checkpoint, resolve_model
from gopray.sources.corpus import plan_reads
from gopray.sources.shard import Selection
from tests.builders import score_rows

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

SHRUNKEN = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "conv_dim": [32] * 7,
    "num_conv_pos_embedding_groups": 4,
}


def pytest_collection_modifyitems(items):
    """The longest files first, so that parallel workers end together."""
    items.sort(key=lambda item: item.path.name not in ("test_cluster.py", "test_job.py"))


@pytest.fixture(scope="session")
def data():
    """The folder of real speech and of XLSR-53's configuration."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("GOPRAY_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"there is no test data in {folder}; set GOPRAY_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def learner_rows(data):
    """Twelve rated learner utterances, as the prepare stage takes them."""
    (read,) = plan_reads([str(data / "speechocean762")], Selection(splits=("test",), limit=12))
    return next(iter(read))


@pytest.fixture(scope="session")
def default_spec():
    return resolve_model(None)


@pytest.fixture(scope="session")
def default_model(default_spec):
    return load_model(default_spec, torch.device("cpu"))


@pytest.fixture(scope="session")
def score(default_model, default_spec):
    """`SOURCE` rows to a run's tables, by the default model."""
    return lambda rows, **options: score_rows(rows, default_model, default_spec, **options)


@pytest.fixture(scope="session")
def tiny_whisper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whisper")
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    sizes = {"d_model": 32, "encoder_ffn_dim": 48, "encoder_layers": 2, "decoder_layers": 1}
    torch.manual_seed(0)
    config = transformers.WhisperConfig(**heads, **sizes)
    transformers.WhisperForConditionalGeneration(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def wav2vec2_base():
    """A real checkpoint, which writes letters."""
    return parse_checkpoint("facebook/wav2vec2-base-960h").weight_files()[0].parent


@pytest.fixture(scope="session")
def make_checkpoint(data, tmp_path_factory):
    """XLSR-53's real configuration and vocabulary over shrunken random weights."""

    def make(**changes):
        folder = tmp_path_factory.mktemp("checkpoint")
        settings = json.loads((data / "xlsr-espeak/config.json").read_text()) | SHRUNKEN | changes
        config = transformers.AutoConfig.for_model(**settings)
        torch.manual_seed(0)
        model = transformers.AutoModelForCTC.from_config(config)
        # Fresh norms are the identity and fresh biases zero, which would hide a misplaced one.
        with torch.no_grad():
            for parameter in model.parameters():
                parameter += 0.1 * torch.randn_like(parameter)
        model.save_pretrained(folder)
        for name in ("vocab.json", "preprocessor_config.json"):
            shutil.copyfile(data / "xlsr-espeak" / name, folder / name)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_xlsr(make_checkpoint):
    return make_checkpoint()
