"""The CPU's own loops, against PyTorch in float32."""

from unittest.mock import patch

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from gopray.models.attention import attend
from gopray.models.integers import FittedProduct, IntegerProduct, long_sums
from gopray.models.norms import layer_norm, norm_and_gelu
from gopray.models.packing import Packing
from gopray.models.precision import scoring_precision
from gopray.models.short_sums import ShortSums

CPU = torch.device("cpu")
needs_int8 = pytest.mark.skipif(scoring_precision(CPU, "auto") != torch.int8, reason="needs AVX2")


def error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@needs_int8
@settings(max_examples=30)
@given(st.integers(1, 70), st.integers(1, 10), st.booleans(), st.sampled_from([1e-6, 1, 1e4]))
def test_a_product_is_near_float32s_and_no_row_touches_another(rows, blocks, with_gelu, size):
    torch.manual_seed(rows)
    frames, weight = torch.randn(rows, 32 * blocks), torch.randn(47 + blocks, 32 * blocks)
    bias = torch.randn(len(weight))
    frames[0] *= size
    product, expected = IntegerProduct(weight, bias, with_gelu), F.linear(frames, weight, bias)
    assert error(product(frames), F.gelu(expected) if with_gelu else expected) < 0.025
    assert torch.equal(product(frames)[-1:], product(frames[-1:]))


@needs_int8
def test_a_huge_channel_leaves_the_others_their_levels():
    torch.manual_seed(0)
    frames, weight = torch.randn(50, 768), torch.randn(64, 768)
    frames[:, 7], weight[:, 7] = 60, 0
    # Unrotated, a step of 60 / 127 would give an error of 0.14.
    assert error(IntegerProduct(weight, torch.zeros(64))(frames), frames @ weight.T) < 0.05


@needs_int8
def test_the_largest_levels_do_not_overflow():
    # Rotated, the first channel alone is the largest level in 16 neighbours.
    frames = torch.eye(64)[:1]
    weight = torch.cat([frames, -frames]).repeat(8, 1)
    assert error(IntegerProduct(weight, torch.zeros(16))(frames), frames @ weight.T) < 0.01


@needs_int8
@settings(max_examples=20)
@given(st.sampled_from([32, 96, 4096]), st.integers(1, 120))
def test_rows_equal_to_the_weights_do_not_overflow_short_sums(width, rows):
    # One channel of each 16 that are mixed gives levels of one size: every sum is at its largest.
    signs = torch.randn(rows, width // 16, generator=torch.Generator().manual_seed(rows)).sign()
    frames = F.pad(signs, (0, width - width // 16))
    weight = torch.cat([frames, -frames])
    with patch("gopray.models.integers.HAS_VNNI", False):
        short, long = (
            IntegerProduct(weight, torch.zeros(len(weight)), sums=sums)(frames)
            for sums in (ShortSums, long_sums)
        )
    assert error(short, frames @ weight.T) < 0.03
    assert torch.equal(short, long)


@needs_int8
@settings(max_examples=20)
@given(st.integers(0, 120), st.sampled_from([32, 160, 4096]), st.integers(1, 50))
def test_short_sums_are_exact(rows, width, outputs):
    random = np.random.default_rng(rows)
    levels = random.integers(-52, 53, (rows, width))
    weight = random.integers(-38, 39, (outputs, width), np.int8)
    found = ShortSums(weight, np.full(outputs, 0.5, np.float32))((levels + 128).astype(np.uint8))
    np.testing.assert_array_equal(found, levels @ weight.T / 2)


@needs_int8
def test_silence_gives_the_bias_and_nan_is_not_hidden():
    frames, bias = torch.tensor([[0.0] * 32, [1.0] * 31 + [np.nan]]), torch.randn(8)
    found = IntegerProduct(torch.randn(8, 32), bias)(frames)
    assert torch.equal(found[0], bias)
    assert found[1].isnan().all()


@settings(max_examples=20)
@given(st.lists(st.integers(1, 40) | st.just(530), min_size=1, max_size=3), st.sampled_from([1, 3]))
def test_attention_in_bfloat16_is_near_float32s_whatever_the_keys_share(lengths, heads):
    torch.manual_seed(sum(lengths))
    inputs, frames = torch.randn(sum(lengths), 3, heads * 16), Packing(lengths, CPU)
    inputs[:, 1] += 100
    found, expected = (
        attend(inputs.flatten(1), frames, heads, own) for own in (torch.bfloat16, torch.float32)
    )
    assert error(found, expected) < 0.01


@needs_int8
def test_a_fitted_product_ignores_its_inputs_offset():
    torch.manual_seed(0)
    weight, offset = torch.randn(64, 256), 30 * torch.randn(256)
    product = FittedProduct(lambda: (weight, -weight @ offset), with_gelu=False)
    product(torch.randn(100, 256) + offset)
    frames = torch.randn(50, 256)
    assert 1e-3 < error(product(frames + offset), frames @ weight.T) < 0.02


def test_the_quick_norms_are_pytorchs():
    torch.manual_seed(0)
    norm, frames = torch.nn.LayerNorm(72).requires_grad_(False), 3 * torch.randn(40, 72) + 1
    norm.weight += torch.randn(72)
    norm.bias += torch.randn(72)
    own = norm.weight, norm.bias
    assert error(layer_norm(*own, torch.int8)(frames), norm(frames)) < 1e-6
    for dtype in (torch.bfloat16, torch.int8):
        assert error(norm_and_gelu(*own, dtype)(frames), F.gelu(norm(frames))) < 0.005
