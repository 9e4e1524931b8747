import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from torch.nn.functional import gelu

from gopray.columns import to_arrays
from gopray.errors import GoprayError, OutOfGpuMemory
from gopray.models.dfsmn import Dfsmn, _Filter
from gopray.models.encoders import load_encoder
from gopray.models.interface import Frames
from gopray.models.packing import Packing
from gopray.models.pooling import TokenPooling
from gopray.models.precision import scoring_precision
from gopray.models.runtime import _checkpoint_model, load_model
from gopray.models.spec import resolve_model
from gopray.models.whisper import LEVEL
from gopray.models.windows import windowed
from tests.builders import prepare, score_rows

CPU = torch.device("cpu")
GROUP_NORM = {"feat_extract_norm": "group", "do_stable_layer_norm": False, "conv_bias": False}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module")
def waveforms(learner_rows):
    """Real speech, with lengths on and around the frames' edges, down to the shortest allowed."""
    clips = to_arrays(prepare(learner_rows.slice(0, 3))["samples"])
    edges = [clips[0][9000 : 9000 + length] for length in (800, 1039, 1040, 20_480, 20_560)]
    return [clips[1], *edges, clips[2]]


def by_transformers(folder, waveforms, **options):
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    model = transformers.AutoModelForCTC.from_pretrained(folder).eval()
    inputs = [extractor(w.copy(), sampling_rate=16_000, return_tensors="pt") for w in waveforms]
    with torch.no_grad():
        return [model(**one, **options) for one in inputs]


@pytest.mark.parametrize(
    "changes",
    [{}, GROUP_NORM, {"model_type": "wavlm"}, {"model_type": "hubert"} | GROUP_NORM],
    ids=["layer norm", "group norm", "wavlm", "hubert"],
)
def test_a_checkpoints_logits_equal_transformers_own(make_checkpoint, waveforms, changes):
    folder = make_checkpoint(**changes)
    spec = resolve_model(str(folder))
    pool = TokenPooling(spec.output, CPU)

    found = load_model(spec, CPU, precision="float32")(waveforms)

    for frames, output in zip(found, by_transformers(folder, waveforms), strict=True):
        expected = pool(output.logits[0], Packing([len(output.logits[0])], CPU))
        np.testing.assert_allclose(frames.logits, expected, atol=2e-4)
        assert frames.frame_s == 0.02


def test_the_real_wav2vec2_base_gives_transformers_logits(wav2vec2_base, waveforms):
    folder = wav2vec2_base
    letters = transformers.AutoModelForCTC.from_pretrained(folder).lm_head

    states, frames = load_encoder(folder, 12, CPU, torch.float32)(waveforms, [12])

    found = letters(states).detach().split(frames.lengths)
    for logits, output in zip(found, by_transformers(folder, waveforms), strict=True):
        np.testing.assert_allclose(logits, output.logits[0], atol=0.02)


def test_the_default_model_is_its_head_over_transformers_whisper(default_spec, waveforms):
    head = Dfsmn(**default_spec.output.shape).eval().requires_grad_(False)
    head.load_state_dict(safetensors.torch.load_file(default_spec.output.weights))
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(default_spec.folder)
    whisper = transformers.WhisperModel.from_pretrained(default_spec.folder, decoder_layers=0)
    encoder = whisper.encoder.eval().requires_grad_(False)

    for frames, waveform in zip(
        load_model(default_spec, CPU, precision="float32")(waveforms), waveforms, strict=True
    ):
        # Silence on both sides, where Transformers would mirror the clip's start.
        level = np.pad((waveform - waveform.mean()) * LEVEL / waveform.std(), 320)
        mel = extractor(level, sampling_rate=16_000, return_tensors="pt").input_features
        hidden = gelu(encoder.conv2(gelu(encoder.conv1(mel[..., 2 : 2 + 2 * len(frames.logits)]))))
        layers = [hidden.mT + encoder.embed_positions.weight[: len(frames.logits)]]
        for layer in encoder.layers:
            layers.append(layer(layers[-1], None))
        states = torch.cat([layers[number][0] for number in default_spec.output.layers], dim=1)
        logits, steps = head(head.standardise(states), Packing([len(states)], CPU))
        np.testing.assert_allclose(frames.logits, logits, atol=5e-3)
        np.testing.assert_allclose(frames.steps, steps, atol=5e-3)


def test_the_default_precision_gives_float32s_scores(learner_rows, default_spec, score):
    exact = load_model(default_spec, CPU, precision="float32")
    found, expected = (
        own["phones"]
        for own in (score(learner_rows), score_rows(learner_rows, exact, default_spec))
    )
    for name in ("gop_af", "score"):
        assert np.corrcoef(found[name], expected[name])[0, 1] > 0.99


def test_a_clips_logits_depend_on_neither_its_batch_nor_the_threads(default_model, waveforms):
    expected, threads = default_model(waveforms), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        found = [default_model([waveform])[0] for waveform in waveforms]
    finally:
        torch.set_num_threads(threads)
    for alone, together in zip(found, expected, strict=True):
        np.testing.assert_allclose(alone.logits, together.logits, atol=2e-3)


def test_a_checkpoint_that_integers_would_damage_runs_in_float32(tiny_xlsr, waveforms, tmp_path):
    """Two channels dwarf the rest, and cancel in the next layer."""
    folder = shutil.copytree(tiny_xlsr, tmp_path / "spiky")
    weights, layer = (
        safetensors.torch.load_file(folder / "model.safetensors"),
        "wav2vec2.encoder.layers.0",
    )
    for name in ("intermediate_dense.weight", "intermediate_dense.bias"):
        weights[f"{layer}.feed_forward.{name}"][:2] = (
            300 * weights[f"{layer}.feed_forward.{name}"][2]
        )
    weights[f"{layer}.feed_forward.output_dense.weight"][:, :2] = torch.tensor([1.0, -1.0])
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})

    def change(folder):
        models = (
            load_model(resolve_model(str(folder)), CPU, precision=p) for p in ("auto", "float32")
        )
        found, exact = (model(waveforms[:1])[0].logits for model in models)
        return np.abs(found - exact).max()

    assert change(folder) < 1e-4
    assert (1e-3 < change(tiny_xlsr) < 0.5) == (scoring_precision(CPU, "auto") == torch.int8)


def test_a_batch_that_does_not_fit_is_split(tiny_xlsr, waveforms):
    model = _checkpoint_model(
        tiny_xlsr, resolve_model(str(tiny_xlsr)).output, CPU, torch.float32, 600
    )
    expected, encoder, room = model(waveforms), model.encoder, [max(map(len, waveforms))]

    def cramped(own, layers):
        if sum(map(len, own)) > room[0]:
            raise torch.OutOfMemoryError
        return encoder(own, layers)

    cramped.hop, cramped.device, model.encoder = encoder.hop, CPU, cramped
    for found, whole in zip(model(waveforms), expected, strict=True):
        np.testing.assert_allclose(found.logits, whole.logits, atol=2e-4)
    room[0] -= 1
    with pytest.raises(OutOfGpuMemory):
        model(waveforms)


def test_the_heads_filter_has_the_gradient_of_a_convolution():
    frames, taps = (torch.randn(*size, dtype=torch.float64) for size in ((9, 4), (4, 1, 1, 5)))
    assert torch.autograd.gradcheck(_Filter.apply, (frames.requires_grad_(), taps.requires_grad_()))


@pytest.mark.parametrize("seconds", [30, 30.01, 39.99, 40.01, 600.5])
def test_windows_give_every_frame_once_and_stay_short(seconds):
    def model(waveforms):
        assert max(map(len, waveforms)) <= 30 * 16_000
        return [Frames(0.02, own[::320, None], steps=own[::160, None]) for own in waveforms]

    samples = np.arange(int(seconds * 16_000))
    _, frames = windowed(model)([samples[:999], samples])
    assert np.array_equal(frames.logits[:, 0], samples[::320])
    assert np.array_equal(frames.steps[:, 0], samples[::160])


def assert_same_logits(folder, other, waveforms):
    models = (load_model(resolve_model(own), CPU, precision="float32") for own in (folder, other))
    np.testing.assert_allclose(*(model(waveforms)[0].logits for model in models), atol=1e-4)


def test_a_checkpoint_saved_by_an_old_pytorch_gives_the_same_logits(tiny_xlsr, waveforms, tmp_path):
    """A pickle that would run code, is cut short, or is too old to read safely, is refused."""
    folder = shutil.copytree(tiny_xlsr, tmp_path / "old", ignore=shutil.ignore_patterns("model.*"))
    new, file = "parametrizations.weight.original", folder / "pytorch_model.bin"
    weights = {
        name.replace(f"{new}0", "weight_g").replace(f"{new}1", "weight_v"): own
        for name, own in safetensors.torch.load_file(tiny_xlsr / "model.safetensors").items()
    }
    assert any(name.endswith("weight_g") for name in weights)
    torch.save(weights, file)

    assert_same_logits(folder, tiny_xlsr, waveforms)
    for spoil in (
        lambda: file.write_bytes(file.read_bytes()[:300]),
        lambda: torch.save(shutil.which, file),
        lambda: torch.save(weights, file, _use_new_zipfile_serialization=False),
    ):
        spoil()
        with pytest.raises(GoprayError, match="cannot load the model"):
            load_model(resolve_model(folder), CPU)


def test_shards_are_read_and_a_stray_copy_is_not(tiny_xlsr, waveforms, tmp_path):
    folder = shutil.copytree(tiny_xlsr, tmp_path / "big", ignore=shutil.ignore_patterns("model.*"))
    model = transformers.AutoModelForCTC.from_pretrained(tiny_xlsr)
    model.save_pretrained(folder, max_shard_size=model.get_memory_footprint() // 2)
    stray = {"lm_head.bias": torch.randn(model.config.vocab_size)}
    safetensors.torch.save_file(stray, folder / "model_old.safetensors")
    assert_same_logits(folder, tiny_xlsr, waveforms)


def test_missing_weights_are_not_made_up(tiny_xlsr, tmp_path):
    folder = shutil.copytree(tiny_xlsr, tmp_path / "headless")
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    del weights["lm_head.weight"]
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(GoprayError, match="lacks weights, such as lm_head"):
        load_model(resolve_model(str(folder)), CPU)


@needs_cuda
def test_cuda_gives_the_cpus_scores(learner_rows, default_spec):
    default_model = load_model(default_spec, CPU, precision="float32")
    on_cuda = load_model(default_spec, torch.device("cuda"))
    found, expected = (
        score_rows(learner_rows, model, default_spec)["phones"]
        for model in (on_cuda, default_model)
    )
    np.testing.assert_allclose(found["gop_af"], expected["gop_af"], atol=0.1)


@needs_cuda
def test_cuda_gives_the_cpus_logits_for_a_checkpoint(tiny_xlsr, waveforms):
    spec = resolve_model(str(tiny_xlsr))
    found, expected = (load_model(spec, torch.device(name))(waveforms) for name in ("cuda", "cpu"))
    for on_cuda, on_cpu in zip(found, expected, strict=True):
        np.testing.assert_allclose(on_cuda.logits, on_cpu.logits, atol=0.05)
