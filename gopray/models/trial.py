"""A wav2vec2 encoder runs in integers only if a trial shows that they keep its outputs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gopray import demo
from gopray.audio.decoding import decode
from gopray.models.wav2vec2 import Wav2Vec2Encoder

# The integers are fitted to the first, and tried on the second.
CLIPS, CLIP_SECONDS = ("synthetic-01.flac", "synthetic-02.flac"), 2.0
# Of the outputs' own variation. At 0.07, wav2vec2-base's scores correlate with float32's at 0.99.
LARGEST_ERROR = 0.05


def tried_encoder(
    model: Any,
    normalize: bool,
    dtype: torch.dtype,
    output: Callable[[Tensor], Tensor] = lambda states: states,
) -> Wav2Vec2Encoder:
    """`output` gives what must be kept, from the top layer's states."""
    if dtype != torch.int8:
        return Wav2Vec2Encoder(model, normalize, dtype)
    # With its norms after the sums, wav2vec2-base magnifies rounding on rare frames, which a short
    # trial would miss.
    if model.config.do_stable_layer_norm:
        encoder, top = Wav2Vec2Encoder(model, normalize, dtype), [model.config.num_hidden_layers]
        first, second = (
            decode(str(Path(demo.__file__).with_name(own)), 0, CLIP_SECONDS) for own in CLIPS
        )
        inputs = (second - second.mean()) / second.std() if normalize else second
        with _one_thread():
            encoder([first], top)
        with torch.no_grad():
            exact = output(model(torch.from_numpy(inputs)[None]).last_hidden_state[0])
        error = (output(encoder([second], top)[0]) - exact).norm()
        if error <= LARGEST_ERROR * (exact - exact.mean(dim=0)).norm():
            return encoder
    return Wav2Vec2Encoder(model, normalize, torch.float32)


@contextmanager
def _one_thread() -> Iterator[None]:
    """So that every worker's sums, and with them its integers, are the same."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
