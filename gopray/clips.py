"""Score clips one at a time, in this process."""

import os
from functools import cache

import numpy as np
import pyarrow as pa
import torch

from gopray.audio.encoding import wav_bytes
from gopray.errors import GoprayError, Reason, Reject
from gopray.models.encoders import best_device
from gopray.prepare import prepare
from gopray.results import Utterance, to_utterances
from gopray.schemas import SOURCE
from gopray.stages import Options, Stages

Audio = str | os.PathLike[str] | bytes | np.ndarray | torch.Tensor


class Scorer:
    """A loaded model. Keep one for as many clips as you like."""

    def __init__(self, options: Options | None = None, device: str | None = None) -> None:
        self._stages = Stages.resolve(options or Options())
        self._acoustic = self._stages.acoustic(torch.device(device) if device else best_device())
        self._score = self._stages.score()

    def check(
        self,
        audio: Audio,
        text: str | None = None,
        *,
        phones: str | None = None,
        sample_rate: int | None = None,
    ) -> Utterance:
        """Score a file, its bytes, or samples at `sample_rate`. Raises `Reject` with the cause."""
        row = {"input_row": 0, "utt_id": "clip", "text": text, "phones": phones}
        rows = pa.Table.from_pylist([row | _audio_columns(audio, sample_rate)], SOURCE)
        tables = self._score(self._acoustic(next(prepare(rows, self._stages.pronouncer))))
        for reject in tables["rejects"].to_pylist():
            raise Reject(Reason(reject["reason"]), reject["detail"])
        return to_utterances(tables)[0]


def _audio_columns(audio: Audio, sample_rate: int | None) -> dict[str, object]:
    if isinstance(audio, str | os.PathLike):
        return {"audio_path": os.fspath(audio)}
    if isinstance(audio, bytes | bytearray | memoryview):
        return {"audio": bytes(audio)}
    if sample_rate is None:
        raise GoprayError("samples need a sample_rate")
    samples = audio.numpy(force=True) if isinstance(audio, torch.Tensor) else audio
    return {"audio": wav_bytes(samples, sample_rate)}


@cache
def _default_scorer() -> Scorer:
    return Scorer()


def check(
    audio: Audio,
    text: str | None = None,
    *,
    phones: str | None = None,
    sample_rate: int | None = None,
) -> Utterance:
    """`Scorer.check` with the default model, which is loaded once."""
    return _default_scorer().check(audio, text, phones=phones, sample_rate=sample_rate)
