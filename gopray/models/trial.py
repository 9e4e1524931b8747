"""A wav2vec2 encoder runs in integers only if a trial shows that they keep its outputs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from gopray import demo
from gopray.audio.decoding import decode
from gopray.models.wav2vec2 import Wav2Vec2Encoder
from gopray.models.wav2vec2_files import Wav2Vec2Files

# The integers are fitted to the first, and tried on the second.
CLIPS, CLIP_SECONDS = ("synthetic-01.flac", "synthetic-02.flac"), 2.0
# Of the outputs' own variation. At 0.07, wav2vec2-base's scores correlate with float32's at 0.99.
LARGEST_ERROR = 0.05


def tried_encoder(
    files: Wav2Vec2Files,
    depth: int,
    dtype: torch.dtype,
    output: Callable[[Tensor], Tensor] = lambda states: states,
) -> Wav2Vec2Encoder:
    """`output` gives what must be kept, from the top layer's states."""
    if dtype != torch.int8:
        return Wav2Vec2Encoder(files, depth, dtype)
    # With its norms after the sums, wav2vec2-base magnifies rounding on rare frames, which a short
    # trial would miss.
    if files.config["do_stable_layer_norm"]:
        encoder = Wav2Vec2Encoder(files, depth, dtype)
        reference = Wav2Vec2Encoder(files, depth, torch.float32, is_used_once=True)
        first, second = (
            decode(str(Path(demo.__file__).with_name(own)), 0, CLIP_SECONDS) for own in CLIPS
        )
        with _one_thread():
            encoder([first], [depth])
        found, exact = (output(own([second], [depth])[0]) for own in (encoder, reference))
        if (found - exact).norm() <= LARGEST_ERROR * (exact - exact.mean(dim=0)).norm():
            return encoder
    return Wav2Vec2Encoder(files, depth, torch.float32)


@contextmanager
def _one_thread() -> Iterator[None]:
    """So that every worker's sums, and with them its integers, are the same."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
