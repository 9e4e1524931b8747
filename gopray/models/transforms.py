"""Float32 convolutions over `[frames, channels]` tensors, with fewer products than the plain way.

Each turns tiles of frames into a basis in which the convolution is one product for each point.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

# A tile has one output fewer. More points would round worse, and save little.
POINTS = (0, 1, -1, 2, -0.5)


class Winograd:
    """Three taps at a stride of two, in three quarters of the products (Lavin and Gray 2016).

    The outer taps are a filter over the even frames, and the middle one meets only odd frames.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        powers = torch.vander(torch.tensor(POINTS, dtype=torch.float64), increasing=True)
        self.to_points, self.to_frames = powers.inverse().T.float(), powers[:, :-1].T.float()
        even = torch.einsum("pt,oit->pio", powers[:, :2].float(), weight[:, :, ::2])
        self.even, self.odd, self.bias = even.contiguous(), weight[:, :, 1].T.contiguous(), bias

    def __call__(self, frames: Tensor) -> Tensor:
        count, each = (len(frames) - 1) // 2, len(self.to_frames)
        if spare := -count % each:
            frames = F.pad(frames, (0, 0, 0, 2 * spare))
        tiles = self.to_points @ frames[::2].unfold(0, each + 1, each).mT
        products = torch.bmm(tiles.transpose(0, 1), self.even).transpose(0, 1)
        outputs = (self.to_frames @ products).flatten(0, 1)[:count]
        return outputs.addmm_(frames[1::2][:count], self.odd).add_(self.bias)


class Fourier:
    """A long filter in groups, by overlap-save."""

    def __init__(self, weight: Tensor, bias: Tensor, groups: int) -> None:
        self.taps, self.bias, self.groups = weight.shape[2], bias, groups
        spectra = torch.fft.rfft(weight.flip(2), 2 * self.taps).unflatten(0, (groups, -1))
        self.spectra = spectra.permute(3, 0, 2, 1).contiguous()

    def __call__(self, frames: Tensor) -> Tensor:
        count, each = len(frames) - self.taps + 1, self.taps + 1
        tiles = F.pad(frames, (0, 0, 0, -count % each)).unfold(0, 2 * self.taps, each)
        spectra = torch.fft.rfft(tiles).unflatten(1, (self.groups, -1)).permute(3, 1, 0, 2)
        products = (spectra.contiguous() @ self.spectra).permute(2, 1, 3, 0)
        outputs = torch.fft.irfft(products)[..., -each:].permute(0, 3, 1, 2)
        return outputs.flatten(2).flatten(0, 1)[:count] + self.bias
