"""The acoustic stage: a model's outputs, and the reference phones aligned to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from gopray.aligning.lattice import Lattice
from gopray.aligning.locating import Located, locate
from gopray.columns import build, carry_extras, fields, nest, offsets, to_arrays, to_lists, unnest
from gopray.errors import Reason, Reject
from gopray.models.interface import AcousticModel, Frames
from gopray.phones import Inventory
from gopray.prepare import too_few_frames
from gopray.schemas import ALIGNED, ALIGNED_PHONE

# From an utterance's id, phone ids and their ratings, to the ids to score it against.
Editor = Callable[[str, np.ndarray, np.ndarray], np.ndarray]

_NONE = np.empty(0, np.int64)
NOWHERE = Located(_NONE, _NONE, {}, 0, _NONE, np.empty(0, np.float32), np.empty(0, np.float32))


@dataclass(frozen=True)
class AcousticStage:
    model: AcousticModel
    inventory: Inventory
    align_model: AcousticModel | None = None
    editor: Editor | None = None

    def __call__(self, batch: pa.Table) -> pa.Table:
        """`PREPARED` rows to `ALIGNED` rows."""
        waveforms = to_arrays(batch["samples"])
        guides = self.align_model and _run(self.align_model, waveforms)
        return align_batch(batch, _run(self.model, waveforms), self.inventory, self.editor, guides)


def _run(model: AcousticModel, waveforms: list[np.ndarray]) -> list[Frames | None]:
    outputs = iter(model([waveform for waveform in waveforms if len(waveform)]))
    return [next(outputs) if len(waveform) else None for waveform in waveforms]


def lattices(batch: pa.Table) -> list[Lattice]:
    phones = fields(batch["phones"], "id", "word_index", "is_first")
    words = fields(batch["words"], "slot", "reading")
    return [Lattice(*own, *its) for own, its in zip(phones, words, strict=True)]


def align_batch(
    batch: pa.Table,
    frames: Sequence[Frames | None],
    inventory: Inventory,
    editor: Editor | None = None,
    guides: Sequence[Frames | None] | None = None,
) -> pa.Table:
    rows = batch.select(["utt_id", "reason", "detail", "duration_s"]).to_pydict()
    ratings, found = fields(batch["phones"], "human_score"), [NOWHERE] * len(batch)
    for row, (lattice, own) in enumerate(zip(lattices(batch), frames, strict=True)):
        if own is None:
            continue
        guide = guides[row] if guides else None
        edit = editor and partial(_edit, editor, rows["utt_id"][row], lattice.ids, *ratings[row])
        try:
            _check(lattice, rows["duration_s"][row], *filter(None, (own, guide)))
            found[row] = locate(own, lattice, inventory, edit, guide)
        except Reject as reject:
            rows["reason"][row], rows["detail"][row] = reject.reason, reject.detail

    def chosen(name: str) -> tuple[pa.Table, list[int]]:
        own = [getattr(located, name) for located in found]
        indices = np.concatenate([a + b for a, b in zip(own, offsets(batch[name]), strict=False)])
        return unnest(batch[name]).take(indices), list(map(len, own))

    phones, lengths = chosen("phones")
    placed = [located.columns for located in found if located.columns]
    if placed:
        joined = {name: np.concatenate([own[name] for own in placed]) for name in placed[0]}
        phones = build(ALIGNED_PHONE, joined, phones)
    columns: dict[str, Any] = rows | {
        "words": nest(*chosen("words")),
        "phones": nest(phones, lengths) if placed else [None] * len(batch),
        "extra_phones": [located.extra_phones for located in found],
    }
    for name in ("piece_ends", "logits", "states"):
        columns[name] = to_lists([getattr(located, name).ravel() for located in found])
    return carry_extras(build(ALIGNED, columns, batch), batch)


def _edit(
    editor: Editor, utt_id: str, ids: np.ndarray, ratings: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    return editor(utt_id, ids[chosen], ratings[chosen])


def _check(lattice: Lattice, seconds: float, *outputs: Frames) -> None:
    if not all(np.isfinite(frames.logits).all() for frames in outputs):
        raise Reject(Reason.BAD_LOGITS, "the model gave NaN or infinity; check its weights")
    if (count := len(outputs[0].logits)) < 2 * len(lattice.ids):
        usual = lattice.ids[lattice.usual]
        if count < len(usual) + (usual[1:] == usual[:-1]).sum():
            raise too_few_frames(seconds)
