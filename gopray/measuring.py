"""The GOPs of a batch's phones, and the evidence that a scorer takes from them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gopray.columns import flat, offsets, to_arrays, unnest
from gopray.gop import gop_scores, skipped_scores
from gopray.measures import GOP_COLUMNS
from gopray.phones import FOREIGN, Inventory

# Log posteriors are cut off here: below it they say more about the model than about the speech.
FLOOR = -15.0
FEATURE_COUNT = 2 * FOREIGN + 14


class Evidence(NamedTuple):
    """What a scorer sees of each phone that was read. Words and pieces are numbered from 0."""

    ids: np.ndarray
    features: np.ndarray
    states: np.ndarray
    words: np.ndarray
    pieces: np.ndarray


@dataclass(frozen=True)
class Measured:
    """A row for each phone of a batch."""

    phones: pa.Table
    # Its utterance's and its word's places in the batch.
    utterances: np.ndarray
    words: np.ndarray
    is_read: np.ndarray
    # The GOP columns, and the id of the `heard` phone.
    gops: dict[str, np.ndarray]
    # The log posterior of each English substitute, and of the deletion.
    edits: np.ndarray
    states: np.ndarray


def measure(batch: pa.Table, inventory: Inventory, alpha: float) -> Measured:
    """`batch` has `ALIGNED` rows, none of them rejected."""
    phones, bounds = unnest(batch["phones"]), offsets(batch["phones"])
    ids, pieces, starts, ends, timed_lpr = (
        phones[name].to_numpy() for name in ("id", "piece", "spike_start", "spike_end", "gop_lpr")
    )
    classes, edits = inventory.classes(ids), np.zeros((len(ids), FOREIGN), np.float32)
    gops: dict[str, np.ndarray] = defaultdict(lambda: np.empty(len(ids), np.float32))
    best = np.empty(len(ids), np.float32)
    rows = zip(to_arrays(batch["logits"]), to_arrays(batch["piece_ends"]), strict=True)
    for row, (logits, piece_ends) in enumerate(rows):
        logits, span = logits.reshape(piece_ends[-1], -1), np.arange(bounds[row], bounds[row + 1])
        for piece in np.unique(pieces[span]):
            own = span[pieces[span] == piece]
            if piece < 0:
                scores = skipped_scores(logits[starts[own]], classes[own], alpha)
            else:
                first = piece_ends[piece - 1] if piece else 0
                spikes = starts[own] - first, ends[own] - first
                scores = gop_scores(logits[first : piece_ends[piece]], classes[own], *spikes, alpha)
            edits[own, : scores["edits"].shape[1]] = scores["edits"][:, :FOREIGN]
            best[own] = scores["edits"].max(axis=1)
            for name in (*GOP_COLUMNS, "heard"):
                gops[name][own] = scores[name]
    is_clear = (best - gops["gop_af"] >= inventory.heard_margin) | (pieces < 0)
    gops["heard"] = inventory.heard_ids(np.where(is_clear, gops["heard"], classes).astype(int), ids)
    gops["gop_lpr"] = np.where(np.isnan(timed_lpr), gops["gop_lpr"], timed_lpr).astype(np.float32)
    utterances = np.repeat(np.arange(len(batch)), np.diff(bounds))
    words = offsets(batch["words"])[utterances] + phones["word_index"].to_numpy()
    states = flat(batch["states"]).reshape(len(ids), -1)
    return Measured(phones, utterances, words, pieces >= 0, dict(gops), edits, states)


def evidence(measured: Measured) -> Evidence:
    """No raw logits: their level differs between this head and those that made a scorer's data."""
    read = measured.is_read
    ids, pieces, length_s, pause_s, added, lpr = (
        measured.phones[name].to_numpy()[read]
        for name in ("id", "piece", "length_s", "pause_before_s", "added_after", "own_lpr")
    )
    new_word = np.diff(measured.words[read], prepend=-1) != 0
    new_piece = (np.diff(measured.utterances[read], prepend=-1) | np.diff(pieces, prepend=-1)) != 0
    gop_af, margin = (measured.gops[name][read] for name in ("gop_af", "gop_phone_margin"))
    edits = np.maximum(measured.edits[read], FLOOR)
    rivals = edits.copy()
    rivals[np.arange(len(ids)), ids] = FLOOR
    # The next piece's first phone has no pause before it, so no piece sees another.
    pause_after_s = np.roll(pause_s, -1)
    scalars = [
        np.maximum(gop_af, FLOOR) / 4,
        np.exp(gop_af),
        rivals.max(axis=1, initial=FLOOR) / 4,
        np.clip(margin, FLOOR, -FLOOR) / 4,
        np.maximum(lpr, FLOOR) / 4,
        np.log(length_s / 0.1),
        np.minimum(length_s, 0.5) * 4,
        np.log1p(10 * np.minimum(pause_s, 2)),
        np.log1p(10 * np.minimum(pause_after_s, 2)),
        np.minimum(added, 1),
        np.log1p(np.minimum(added, 8)),
        new_word,
        np.roll(new_word, -1),
        np.roll(new_piece, -1),
    ]
    features = np.column_stack([1 - edits / FLOOR, np.exp(edits), *scalars]).astype(np.float32)
    return Evidence(
        ids, features, measured.states[read], np.cumsum(new_word) - 1, np.cumsum(new_piece) - 1
    )
