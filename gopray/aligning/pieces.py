"""The frames that hold the reading, cut at pauses into pieces short enough to score at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit

from gopray.aligning.following import EXTRA, INSERT, MATCH, Following, Sounds

# A longer silence loses its middle, so that a microphone left on does not move the scores.
LONGEST_PAUSE_S = 2.0
# The voice that lies between two words' spikes anyway, and the least that a mumbled phone adds.
EDGES_S, QUICK_PHONE_S = 0.15, 0.05
# Alignment and gop_af grow with the square of a piece's length. A sentence is never cut, and
# longer readings are cut to about the length of one.
WHOLE_S = 30
SHORTEST_CUT_S, LONGEST_CUT_S = 6, 16


class Piece(NamedTuple):
    # Places among the kept frames, and among the chosen words.
    frames: slice
    words: slice


def extra_sounds(sounds: Sounds, following: Following) -> np.ndarray:
    """One stray sound belongs to its word, unless it stands between pauses, as a cough does."""
    is_apart = sounds.pauses[:-1] & sounds.pauses[1:]
    return np.asarray((following.kinds == EXTRA) | ((following.kinds == INSERT) & is_apart))


def kept_frames(count: int, frame_s: float, sounds: Sounds, is_dropped: np.ndarray) -> np.ndarray:
    """Each frame goes with its nearest sound, and is dropped with it or if it is too far away."""
    reach = LONGEST_PAUSE_S / 2 / frame_s
    if is_dropped.all():
        return np.arange(min(count, round(2 * reach)))
    return _near_sounds(count, reach, sounds.starts, sounds.ends, is_dropped)


@njit(cache=True)
def _near_sounds(
    count: int, reach: float, starts: np.ndarray, ends: np.ndarray, is_dropped: np.ndarray
) -> np.ndarray:
    kept, total, nearest = np.empty(count, np.int64), 0, 0
    for frame in range(count):
        while nearest + 1 < len(starts) and ends[nearest] + starts[nearest + 1] <= 2 * frame:
            nearest += 1
        distance = max(starts[nearest] - frame, frame - ends[nearest] + 1)
        if distance <= reach and not is_dropped[nearest]:
            kept[total], total = frame, total + 1
    return kept[:total]


def runs(mask: np.ndarray) -> np.ndarray:
    """Each run's first place, and the place after its last."""
    edged = np.concatenate([[False], mask, [False]])
    return np.flatnonzero(edged[1:] != edged[:-1]).reshape(-1, 2)


def _matched(sounds: Sounds, following: Following) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The word, start and end of each sound that the text has."""
    is_match = following.kinds == MATCH
    return following.owners[is_match], sounds.starts[is_match], sounds.ends[is_match]


def truly_skipped(
    is_speech: np.ndarray, sounds: Sounds, following: Following, lengths: np.ndarray, frame_s: float
) -> np.ndarray:
    """A run of skipped words was mumbled instead, if there is voice enough for its phones."""
    is_skipped, (owners, starts, ends) = following.is_skipped.copy(), _matched(sounds, following)
    starts, ends = np.append(starts, len(is_speech)), np.append(0, ends)
    for first, after in runs(is_skipped):
        place = np.searchsorted(owners, first)
        voice_s = is_speech[ends[place] : starts[place]].sum() * frame_s
        is_skipped[first:after] = voice_s < EDGES_S + QUICK_PHONE_S * lengths[first:after].sum()
    return is_skipped


def cut_pieces(
    kept: np.ndarray, frame_s: float, sounds: Sounds, following: Following
) -> Iterator[Piece]:
    if len(kept) * frame_s <= WHOLE_S:
        yield Piece(slice(0, len(kept)), slice(0, len(following.words)))
        return
    owners, starts, ends = _matched(sounds, following)
    firsts = np.flatnonzero(np.diff(owners)) + 1
    pauses = starts[firsts] - ends[firsts - 1]
    middles = (np.searchsorted(kept, starts[firsts]) + np.searchsorted(kept, ends[firsts - 1])) // 2
    frame = word = 0
    while (len(kept) - frame) * frame_s > LONGEST_CUT_S:
        reach = frame + np.array([SHORTEST_CUT_S, LONGEST_CUT_S]) / frame_s
        first, last = np.searchsorted(middles, reach)
        if first == len(middles):
            break
        cut = first + pauses[first : max(last, first + 1)].argmax()
        yield Piece(slice(frame, middles[cut]), slice(word, owners[firsts[cut]]))
        frame, word = middles[cut], owners[firsts[cut]]
    yield Piece(slice(frame, len(kept)), slice(word, len(following.words)))
