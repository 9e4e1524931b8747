"""When each phone of a piece starts and ends, and what is measured on those frames."""

import numpy as np
from numba import njit

from gopray.aligning.ctc import align_phones
from gopray.aligning.hmm import STEP_S, align_states, spans
from gopray.aligning.lattice import marks
from gopray.models.interface import Frames
from gopray.phones import SILENCE, STATES_PER_PHONE

# Dropped frames stand as one step that is this many nats likelier to be silence.
GAP_COST = 30.0
# In place of a posterior too small for float32.
LEAST_POSTERIOR = np.finfo(np.float32).tiny


def boundaries(
    frames: Frames, times: np.ndarray, classes: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Start and end steps, among the given steps. None if the phones do not fit there.

    A model with only CTC gives each phone the time from its spike to the next one's.
    """
    is_gap = np.concatenate([times[1:] - times[:-1] > 1, [False]])
    if frames.steps is not None:
        scores = _rows(frames.steps, STEP_S, times)
        scores[is_gap] = -GAP_COST
        scores[is_gap, SILENCE] = 0
        owners = align_states(scores, classes, words)[1]
        if len(owners):
            starts, ends = spans(owners)
            return _within_runs(times, is_gap, starts, ends, (starts + ends) // 2)
    starts, spike_ends = align_phones(_rows(frames.logits, frames.frame_s, times), classes)
    if not len(starts):
        return None
    return _within_runs(times, is_gap, starts, np.append(starts[1:], len(times)), spike_ends - 1)


def _within_runs(
    times: np.ndarray, is_gap: np.ndarray, starts: np.ndarray, ends: np.ndarray, cores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Places among the times, as steps. A phone keeps to its core's side of any dropped frames."""
    bounds = np.concatenate([[0], np.flatnonzero(is_gap) + 1, [len(times)]])
    runs = np.searchsorted(bounds, cores, side="right")
    starts, ends = np.maximum(starts, bounds[runs - 1]), np.minimum(ends, bounds[runs])
    return times[starts], times[ends - 1] + 1


def steps_of(frames: np.ndarray, frame_s: float) -> np.ndarray:
    """The steps that the given frames cover."""
    steps = np.arange(int(frames[0] * frame_s / STEP_S), int((frames[-1] + 1.5) * frame_s / STEP_S))
    # A step at either end may lie in the next frame, or the one before.
    first = frames[0] - 1
    is_given = marks(frames - first, frames[-1] - first + 2)
    return steps[is_given[_row_indices(steps, frame_s) - first]]


def log_posterior_ratios(
    frames: Frames, starts: np.ndarray, ends: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """gop_lpr over the given steps. Neither silence nor the blank is a phone."""
    times = np.arange(starts[0], ends[-1])
    if frames.steps is None:
        # A frame's normaliser is the same for every phone, so logits give the same ratio.
        log_probs = _rows(frames.logits, frames.frame_s, times)[:, 1:]
    else:
        log_probs = np.log(_by_phone(np.exp(_rows(frames.steps, STEP_S, times))))
    means = span_means(log_probs, starts - starts[0], ends - starts[0])
    return np.asarray(means[np.arange(len(classes)), classes - 1] - means.max(axis=1))


@njit(cache=True)
def _by_phone(states: np.ndarray) -> np.ndarray:
    """The sum of each phone's states' posteriors."""
    phones = np.empty((len(states), states.shape[1] // STATES_PER_PHONE), states.dtype)
    for step in range(len(states)):
        for phone in range(phones.shape[1]):
            total = LEAST_POSTERIOR
            for part in range(STATES_PER_PHONE):
                total += states[step, STATES_PER_PHONE * phone + 1 + part]
            phones[step, phone] = total
    return phones


def mean_states(frames: Frames, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    if frames.states is None:
        return np.empty((len(starts), 0), np.float32)
    last = len(frames.states) - 1
    first_rows = np.minimum(_row_indices(starts, frames.frame_s), last)
    last_rows = np.minimum(_row_indices(ends - 1, frames.frame_s), last)
    own = frames.states[first_rows[0] : last_rows[-1] + 1]
    return span_means(own, first_rows - first_rows[0], last_rows + 1 - first_rows[0])


@njit(cache=True)
def span_means(rows: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    means = np.zeros((len(starts), rows.shape[1]), rows.dtype)
    for span in range(len(starts)):
        for row in range(starts[span], ends[span]):
            for column in range(rows.shape[1]):
                means[span, column] += rows[row, column]
        for column in range(rows.shape[1]):
            means[span, column] /= ends[span] - starts[span]
    return means


def _row_indices(steps: np.ndarray, row_s: float) -> np.ndarray:
    return ((steps + 0.5) * (STEP_S / row_s)).astype(np.int64)


def _rows(values: np.ndarray, row_s: float, steps: np.ndarray) -> np.ndarray:
    """Two models may end a frame apart, so the last row stands for any beyond it."""
    return values.take(_row_indices(steps, row_s), axis=0, mode="clip")
