"""On the GPU if there is one, and otherwise in Triton's interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from gopray.models import attention, convolutions, norms, wav2vec2
from gopray.models.encoders import best_device, load_encoder
from gopray.models.packing import Packing

gpu_kernels = pytest.importorskip("gopray.models.gpu_kernels", reason="needs Triton")
DEVICE = best_device()
few = settings(max_examples=4)


def random(*shape, scale=1.0):
    seeded = torch.Generator().manual_seed(sum(shape))
    return (scale * torch.randn(*shape, generator=seeded)).to(DEVICE, torch.float16)


def assert_close(found, expected):
    torch.testing.assert_close(found.cpu().double(), expected, atol=4e-3, rtol=2e-3)


def exact(*tensors):
    return [own.cpu().double() for own in tensors]


@pytest.mark.parametrize(("width", "with_gelu"), [(768, False), (512, True), (20, True)])
@few
@given(st.integers(1, 40))
def test_layer_norm(width, with_gelu, count):
    frames, scale, shift = 300 + random(count, width, scale=9), *random(2, width)
    expected = F.layer_norm(*exact(frames), [width], *exact(scale, shift), 1e-5)
    found = gpu_kernels.layer_norm(frames, (scale, shift, 1e-5), with_gelu)
    assert_close(found, F.gelu(expected) if with_gelu else expected)


@pytest.mark.parametrize(
    ("inputs", "outputs", "taps", "stride", "padding", "groups"),
    [(128, 256, 3, 2, 0, 1), (80, 200, 3, 1, 1, 1), (48, 96, 8, 1, 0, 2), (8, 32, 2, 2, 1, 4)],
)
@few
@given(st.integers(8, 600))
def test_convolve(inputs, outputs, taps, stride, padding, groups, count):
    frames, weight = random(count, inputs * groups), random(outputs, inputs, taps, scale=0.1)
    bias = random(outputs)
    expected = F.conv1d(*exact(frames.T, weight, bias), stride, padding, groups=groups).T
    laid_out = convolutions.Convolution(weight, bias, stride, padding, groups).weight
    how = laid_out, bias, stride, padding, groups
    assert_close(gpu_kernels.convolve(frames, *how), expected)


@pytest.mark.parametrize(("heads", "size"), [(2, 64), (1, 80)])
@few
@given(st.lists(st.integers(1, 200), min_size=1, max_size=3).map(lambda own: [65, *own]))
def test_each_utterance_attends_to_itself_alone(heads, size, lengths):
    inputs = random(sum(lengths), 3 * heads * size, scale=1.5)
    found = gpu_kernels.attend(inputs, Packing(lengths, DEVICE), heads)
    for own, part in zip(exact(*inputs.split(lengths)), found.split(lengths), strict=True):
        by_head = own.unflatten(1, (3, heads, size)).permute(1, 2, 0, 3)
        assert_close(part, F.scaled_dot_product_attention(*by_head).transpose(0, 1).flatten(1))


@pytest.mark.parametrize("family", ["layer", "group", "whisper"])
def test_an_encoder_on_the_kernels_gives_float32s_states(
    family, make_checkpoint, tiny_whisper, monkeypatch
):
    changes = {"feat_extract_norm": family, "num_conv_pos_embeddings": 8}
    folder = tiny_whisper if family == "whisper" else make_checkpoint(**changes)
    waveforms = [random(length).float().cpu().numpy() for length in (1039, 2600)]
    expected, _ = load_encoder(folder, 2, torch.device("cpu"), torch.float32)(waveforms, [1, 2])
    for module in (attention, convolutions, norms, wav2vec2):
        monkeypatch.setattr(module, "has_kernels", lambda _: True)

    found, _ = load_encoder(folder, 2, DEVICE, torch.float16)(waveforms, [1, 2])

    assert (found.cpu() - expected).norm() < 0.005 * expected.norm()


def test_they_compile_for_an_l4_and_fit_its_shared_memory():
    """The interpreter accepts Python that the compiler refuses."""
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), "89"]
    printed = subprocess.check_output(command, env=os.environ | {"TRITON_INTERPRET": "0"})
    needs = [int(own) for own in printed.split()]
    assert len(needs) == 5
    assert max(needs) <= 99 * 1024
