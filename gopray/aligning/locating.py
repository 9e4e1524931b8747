"""One utterance's reference, chosen from its lattice and placed in its frames."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gopray.aligning.ctc import align, align_phones
from gopray.aligning.following import MATCH, Following, Sounds, follow, hear
from gopray.aligning.hmm import STEP_S
from gopray.aligning.lattice import Lattice, marks
from gopray.aligning.pieces import Piece, cut_pieces, extra_sounds, kept_frames, runs, truly_skipped
from gopray.aligning.timing import boundaries, log_posterior_ratios, mean_states, steps_of
from gopray.models.interface import Frames
from gopray.phones import BLANK, FIRST_TOKEN, SILENCE, Inventory

# From the indices in the lattice of the chosen phones, to the ids to score them against.
Edit = Callable[[np.ndarray], np.ndarray]
SKIPPED = -1
TIMED = ("start_s", "end_s", "length_s", "pause_before_s", "own_lpr", "gop_lpr")


@dataclass(frozen=True)
class Located:
    # The chosen words and phones, as indices in the lattice.
    words: np.ndarray
    phones: np.ndarray
    # The chosen phones' columns of `ALIGNED_PHONE`.
    columns: dict[str, np.ndarray]
    extra_phones: int
    piece_ends: np.ndarray
    logits: np.ndarray
    states: np.ndarray


def locate(
    frames: Frames,
    lattice: Lattice,
    inventory: Inventory,
    edit: Edit | None = None,
    guide: Frames | None = None,
) -> Located:
    """`guide` is another model's output, from which the boundaries are taken."""
    if frames.token_logits is not None and lattice.ids[0] >= FIRST_TOKEN:
        # An English model could not place these phones.
        frames, guide = Frames(frames.frame_s, frames.token_logits), None
    classes, sounds = inventory.classes(lattice.ids), hear(frames.logits, frames.frame_s)
    following = follow(sounds, lattice, classes)
    is_extra = extra_sounds(sounds, following)
    kept = kept_frames(len(frames.logits), frames.frame_s, sounds, is_extra)
    logits = frames.logits[kept]
    if frames.steps is not None and following.is_skipped.any():
        is_speech = np.zeros(len(frames.logits), bool)
        is_speech[kept] = frames.steps[kept * round(frames.frame_s / STEP_S), SILENCE] < np.log(0.5)
        lengths = np.bincount(lattice.words, lattice.in_first_pronunciation)[following.words]
        is_skipped = truly_skipped(is_speech, sounds, following, lengths, frames.frame_s)
        following = following._replace(is_skipped=is_skipped)
    pieces = list(cut_pieces(kept, frames.frame_s, sounds, following))

    chosen, columns = _choose(logits, lattice, classes, following, pieces)
    spoken = lattice.ids[chosen]
    columns |= {"spoken_id": spoken, "id": edit(chosen) if edit else spoken}
    columns["word_index"] = np.searchsorted(following.words, lattice.words[chosen])
    columns |= {name: np.full(len(chosen), np.nan) for name in TIMED}
    width = 0 if frames.states is None else frames.states.shape[1]
    states = np.zeros((len(chosen), width), np.float32)
    for number, piece in enumerate(pieces):
        if len(own := np.flatnonzero(columns["piece"] == number)):
            _place_edits(columns, own, logits[piece.frames], piece, inventory)
            times = steps_of(kept[piece.frames], frames.frame_s)
            states[own] = _time(columns, own, frames, guide, times, inventory)
    _place_skipped(columns, logits)
    columns["added_after"] = _added(kept[columns["spike_start"]], columns, sounds, following)
    return Located(
        words=following.words,
        phones=chosen,
        columns=columns,
        extra_phones=int(is_extra.sum()),
        piece_ends=np.array([piece.frames.stop for piece in pieces]),
        logits=logits,
        states=states,
    )


def _choose(
    logits: np.ndarray,
    lattice: Lattice,
    classes: np.ndarray,
    following: Following,
    pieces: list[Piece],
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The pronunciations that fit best, and their spikes. A skipped word has its first."""
    piece_of, starts, ends = np.full((3, len(classes)), SKIPPED)
    count = len(lattice.slots)
    for number, piece in enumerate(pieces):
        if not len(read := following.words[piece.words][~following.is_skipped[piece.words]]):
            continue
        own = np.flatnonzero(marks(read, count)[lattice.words])
        # Words for which there are no frames at all get no path, and so count as skipped.
        path, first, last = align(
            logits[piece.frames], classes[own], lattice.words[own], lattice.is_first[own]
        )
        own, offset = own[path], piece.frames.start
        piece_of[own], starts[own], ends[own] = number, first + offset, last + offset
    is_chosen, is_unplaced = piece_of != SKIPPED, marks(following.words, count)
    is_unplaced[lattice.words[is_chosen]] = False
    if is_unplaced.any():
        is_chosen |= is_unplaced[lattice.words] & lattice.in_first_pronunciation
    chosen = np.flatnonzero(is_chosen)
    columns = {"piece": piece_of, "spike_start": starts, "spike_end": ends}
    return chosen, {name: values[chosen] for name, values in columns.items()}


def _place_edits(
    columns: dict[str, np.ndarray],
    own: np.ndarray,
    logits: np.ndarray,
    piece: Piece,
    inventory: Inventory,
) -> None:
    """Align the edited phones, or undo edits that leave no room for a blank between twins."""
    if (columns["id"][own] != columns["spoken_id"][own]).any():
        starts, ends = align_phones(logits, inventory.classes(columns["id"][own]))
        if len(starts):
            columns["spike_start"][own] = starts + piece.frames.start
            columns["spike_end"][own] = ends + piece.frames.start
        else:
            columns["id"][own] = columns["spoken_id"][own]


def _time(
    columns: dict[str, np.ndarray],
    own: np.ndarray,
    frames: Frames,
    guide: Frames | None,
    times: np.ndarray,
    inventory: Inventory,
) -> np.ndarray:
    """Fill in the `TIMED` columns of one piece's phones, and return their mean states."""
    ids, words = columns["id"][own], columns["word_index"][own]
    classes = inventory.classes(ids)
    found = boundaries(frames, times, classes, words)
    assert found, "the spikes fit in these frames, and each frame has a step"
    starts, ends = found
    states = mean_states(frames, starts, ends)
    columns["length_s"][own] = (ends - starts) * STEP_S
    columns["pause_before_s"][own] = np.append(0, starts[1:] - ends[:-1]) * STEP_S
    if frames.steps is not None:
        ratios = log_posterior_ratios(frames, starts, ends, classes)
        columns["own_lpr"][own] = columns["gop_lpr"][own] = ratios
    if guided := guide and boundaries(guide, times, ids, words):
        starts, ends = guided
        columns["gop_lpr"][own] = log_posterior_ratios(frames, starts, ends, classes)
    columns["start_s"][own], columns["end_s"][own] = starts * STEP_S, ends * STEP_S
    return states


def _place_skipped(columns: dict[str, np.ndarray], logits: np.ndarray) -> None:
    """A skipped phone lasts no time, and is judged on the quietest frame where it was due."""
    is_skipped = columns["piece"] == SKIPPED
    if not is_skipped.any():
        return
    quietness = logits[:, BLANK] - logits[:, BLANK + 1 :].max(axis=1)
    for first, after in runs(is_skipped):
        is_end = after == len(is_skipped)
        start = columns["spike_end"][first - 1] - 1 if first else 0
        end = len(logits) if is_end else columns["spike_start"][after] + 1
        frame = start + quietness[start:end].argmax()
        columns["spike_start"][first:after], columns["spike_end"][first:after] = frame, frame + 1
        time = columns["end_s"][first - 1] if first else 0 if is_end else columns["start_s"][after]
        columns["start_s"][first:after] = columns["end_s"][first:after] = time


def _added(
    spikes: np.ndarray, columns: dict[str, np.ndarray], sounds: Sounds, following: Following
) -> np.ndarray:
    """How many sounds that the text lacks follow each phone, before the next that was read."""
    read = np.flatnonzero(columns["piece"] != SKIPPED)
    after = spikes[read].searchsorted(sounds.starts[following.kinds != MATCH], side="right") - 1
    return np.bincount(read[after[after >= 0]], minlength=len(spikes))
