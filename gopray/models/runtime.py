"""Load a model onto a device, and run it in batches that fit a memory budget."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from gopray.audio import SAMPLE_RATE
from gopray.documents import read_json
from gopray.errors import GoprayError, OutOfGpuMemory, first_line
from gopray.models.dfsmn import STEPS_PER_FRAME, Dfsmn
from gopray.models.encoders import (
    BATCH_SECONDS,
    Encoder,
    load_encoder,
    load_extractor,
    load_pretrained,
)
from gopray.models.gpu import queued
from gopray.models.interface import AcousticModel, Frames
from gopray.models.layers import Dense, speed_up
from gopray.models.packing import Packing, batches_by_length
from gopray.models.pooling import TokenPooling
from gopray.models.precision import scoring_precision, wide_floats
from gopray.models.scorer import Ensemble
from gopray.models.spec import Head, ModelSpec
from gopray.models.trial import tried_encoder
from gopray.models.vocabulary import Vocabulary
from gopray.models.wav2vec2_files import Wav2Vec2Files, can_pack
from gopray.models.windows import windowed

# From packed encoder states to packed outputs, named as in `Frames`.
Outputs = Callable[[Tensor, Packing], dict[str, Tensor]]
LOADING_ERRORS = (
    *(OSError, RuntimeError, TypeError, ValueError, EOFError),
    *(UnpicklingError, safetensors.SafetensorError),
)
NO_ROOM = "the GPU has too little free memory for the model and one clip; free it, or use --gpus 0"


def load_model(
    spec: ModelSpec,
    device: torch.device,
    batch_seconds: float | None = None,
    precision: str = "auto",
) -> AcousticModel:
    folder = spec.fetch()
    seconds = batch_seconds or BATCH_SECONDS[device.type]
    dtype = scoring_precision(device, precision)
    with _loading(spec):
        if isinstance(spec.output, Vocabulary):
            return windowed(_checkpoint_model(folder, spec.output, device, dtype, seconds))
        head, scorer = Dfsmn(**spec.output.shape), load_scorer(spec)
        head.load_state_dict(safetensors.torch.load_file(spec.output.weights))
        layers = spec.output.layers
        encoder = load_encoder(folder, max(layers), device, dtype)
        speed_up(head.to(device).eval())
        speed_up(head.entry, encoder.dtype)
        outputs = head_outputs(head, _narrowing(scorer, device, encoder.dtype))
        return windowed(PackedModel(encoder, layers, outputs, seconds))


def load_scorer(spec: ModelSpec) -> Ensemble | None:
    if not isinstance(spec.output, Head) or spec.output.scorer_shape is None:
        return None
    with _loading(spec):
        return Ensemble.load(spec.output.scorer_weights, spec.output.scorer_shape)


@contextmanager
def _loading(spec: ModelSpec) -> Iterator[None]:
    try:
        yield
    except LOADING_ERRORS as error:
        # CUDA's own start can fail for memory too, with a plain RuntimeError.
        if "CUDA" in str(error) and "out of memory" in str(error):
            raise OutOfGpuMemory(NO_ROOM) from error
        raise GoprayError(f"cannot load the model {spec.name}: {first_line(error)}") from error


def _narrowing(
    scorer: Ensemble | None, device: torch.device, dtype: torch.dtype
) -> Callable[[Tensor], Tensor] | None:
    if scorer is None:
        return None
    weight = scorer.narrowing.to(device)
    dense = Dense((weight, weight.new_zeros(len(weight))), dtype=dtype)
    # Over a tuned encoder, a scorer sees only the layers that stayed frozen.
    return lambda states: dense(states[:, : weight.shape[1]].contiguous())


def head_outputs(head: Dfsmn, for_scorer: Callable[[Tensor], Tensor] | None) -> Outputs:
    def outputs(states: Tensor, frames: Packing) -> dict[str, Tensor]:
        states = head.standardise(states.float())
        logits, steps = head(states, frames)
        found = {"logits": logits, "steps": steps}
        return found | {"states": for_scorer(states)} if for_scorer else found

    return outputs


def split_outputs(outputs: dict[str, Tensor], frames: Packing, frame_s: float) -> list[Frames]:
    ends, parts = np.cumsum(frames.lengths[:-1], dtype=int), []
    for name, own in outputs.items():
        rows = ends * STEPS_PER_FRAME if name == "steps" else ends
        parts.append(np.split(own.cpu().numpy(), rows))
    return [
        Frames(frame_s, **dict(zip(outputs, own, strict=True))) for own in zip(*parts, strict=True)
    ]


@dataclass
class PackedModel:
    encoder: Encoder
    layers: Sequence[int]
    outputs: Outputs
    batch_seconds: float

    def __call__(self, waveforms: Sequence[np.ndarray]) -> list[Frames]:
        with queued(self.encoder.device):
            return self._in_batches(waveforms)

    def _in_batches(self, waveforms: Sequence[np.ndarray]) -> list[Frames]:
        results: dict[int, Frames] = {}
        while left := [index for index in range(len(waveforms)) if index not in results]:
            lengths = [len(waveforms[index]) for index in left]
            for batch in batches_by_length(lengths, int(self.batch_seconds * SAMPLE_RATE)):
                indices = [left[place] for place in batch]
                try:
                    found = self._run([waveforms[index] for index in indices])
                except torch.OutOfMemoryError as error:
                    if len(batch) == 1:
                        raise OutOfGpuMemory(NO_ROOM) from error
                    self.batch_seconds = len(batch) * lengths[batch[-1]] / SAMPLE_RATE / 2
                    break
                results.update(zip(indices, found, strict=True))
        return [results[index] for index in range(len(waveforms))]

    @torch.inference_mode()
    def _run(self, waveforms: Sequence[np.ndarray]) -> list[Frames]:
        """A GPU fills the arrays in later."""
        states, frames = self.encoder(waveforms, self.layers)
        outputs = self.outputs(states.float(), frames)
        outputs = {name: own.to("cpu", non_blocking=True) for name, own in outputs.items()}
        return split_outputs(outputs, frames, self.encoder.hop / SAMPLE_RATE)


def _checkpoint_model(
    folder: Path, vocabulary: Vocabulary, device: torch.device, dtype: torch.dtype, seconds: float
) -> AcousticModel:
    pool = TokenPooling(vocabulary, device)
    columns = torch.tensor(vocabulary.token_columns, device=device)

    def outputs(logits: Tensor, frames: Packing) -> dict[str, Tensor]:
        return {"logits": pool(logits, frames), "token_logits": logits[:, columns].float()}

    if can_pack(config := read_json(folder / "config.json")):
        files, depth = (
            Wav2Vec2Files(folder, device, wide_floats(dtype)),
            config["num_hidden_layers"],
        )
        weight, bias = files.pair("lm_head")
        if len(weight) != config.get("vocab_size", len(weight)):
            raise ValueError("its weights are for another number of tokens than config.json gives")
        tokens = Dense((weight.float(), bias.float()))
        encoder = tried_encoder(files, depth, dtype, tokens)
        return PackedModel(
            encoder, [depth], lambda states, rows: outputs(tokens(states), rows), seconds
        )

    model, extractor = load_pretrained(folder, device, dtype), load_extractor(folder)

    # Other architectures run one utterance at a time, which padding cannot touch.
    @torch.no_grad()
    def alone(waveform: np.ndarray) -> Frames:
        inputs = extractor(waveform.copy(), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        logits = model(**inputs.to(device, model.dtype)).logits[0]
        hop = len(waveform) / len(logits)
        if hasattr(model.config, "conv_stride") and not getattr(model.config, "add_adapter", False):
            hop = model.config.inputs_to_logits_ratio
        frames = Packing([len(logits)], device)
        return split_outputs(outputs(logits, frames), frames, hop / SAMPLE_RATE)[0]

    return lambda waveforms: [alone(waveform) for waveform in waveforms]
