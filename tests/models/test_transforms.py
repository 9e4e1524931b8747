import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from gopray.models.transforms import Fourier, Winograd


def inputs(count, taps, groups):
    torch.manual_seed(count)
    return torch.randn(count, 6 * groups), torch.randn(4 * groups, 6, taps), torch.randn(4 * groups)


@given(st.integers(3, 60))
def test_winograds_convolution_is_the_plain_one(count):
    frames, weight, bias = inputs(count, 3, 1)
    expected = F.conv1d(frames.T, weight, bias, stride=2).T
    torch.testing.assert_close(Winograd(weight, bias)(frames), expected, atol=1e-4, rtol=0)


@given(st.integers(0, 300), st.sampled_from([5, 64, 128]), st.integers(1, 3))
def test_fouriers_convolution_is_the_plain_one(more, taps, groups):
    frames, weight, bias = inputs(taps + more, taps, groups)
    expected = F.conv1d(frames.T, weight, bias, groups=groups).T
    torch.testing.assert_close(Fourier(weight, bias, groups)(frames), expected, atol=2e-4, rtol=0)
