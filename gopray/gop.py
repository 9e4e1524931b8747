"""Every Goodness of Pronunciation variant, for the phones of one utterance."""

import numpy as np

from gopray.alignment_free import edit_likelihoods
from gopray.measures import DEFAULT_ALPHA
from gopray.phones import BLANK


def gop_scores(
    logits: np.ndarray,
    phones: np.ndarray,
    spike_starts: np.ndarray,
    spike_ends: np.ndarray,
    alpha: float = DEFAULT_ALPHA,
) -> dict[str, np.ndarray]:
    """The GOP columns, the class of the `heard` phone, and the log posteriors of all `edits`.

    A phone's segment runs from its spike through the blanks that follow it.
    """
    logits = logits.astype(np.float64)
    log_probs = logits - _log_sum_exp(logits)[:, None]
    scores = _segment_scores(logits, log_probs, phones, spike_starts, spike_ends)
    edits = edit_likelihoods(log_probs, phones)
    return _with_edits(scores, edits - _log_sum_exp(edits)[:, None], phones, alpha)


def skipped_scores(logits: np.ndarray, phones: np.ndarray, alpha: float) -> dict[str, np.ndarray]:
    """The same for phones that were not read, each of which has one row of logits to itself."""
    logits, rows = logits.astype(np.float64), np.arange(len(phones))
    log_probs = logits - _log_sum_exp(logits)[:, None]
    scores = _segment_scores(logits, log_probs, phones, rows, rows + 1)
    return _with_edits(scores, log_probs, phones, alpha) | {"heard": np.full(len(phones), BLANK)}


def _with_edits(
    scores: dict[str, np.ndarray], edits: np.ndarray, phones: np.ndarray, alpha: float
) -> dict[str, np.ndarray]:
    return scores | {
        "edits": edits,
        "gop_combined": alpha * scores["gop_margin"] - (1 - alpha) * scores["gop_dnn"],
        "gop_af": edits[np.arange(len(phones)), phones],
        "heard": edits.argmax(axis=1),
    }


def _log_sum_exp(values: np.ndarray) -> np.ndarray:
    top = values.max(axis=1)
    return np.asarray(top + np.log(np.exp(values - top[:, None]).sum(axis=1)))


def _segment_scores(
    logits: np.ndarray,
    log_probs: np.ndarray,
    phones: np.ndarray,
    spike_starts: np.ndarray,
    spike_ends: np.ndarray,
) -> dict[str, np.ndarray]:
    frames = np.arange(spike_starts[0], len(logits))
    starts = spike_starts - spike_starts[0]
    lengths = np.diff(starts, append=len(frames))
    target = np.repeat(phones, lengths)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.asarray((np.add.reduceat(values, starts).T / lengths).T)

    own = logits[frames, target]
    others = logits[frames]
    others[frames - frames[0], target] = -np.inf
    best_phone = others[:, BLANK + 1 :].max(axis=1)
    in_spike = frames < np.repeat(spike_ends, lengths)
    mean_log_probs = mean(log_probs[frames])
    own_mean_log_prob = mean_log_probs[np.arange(len(phones)), phones]
    return {
        "gop_dnn": np.log(lengths) - np.logaddexp.reduceat(log_probs[frames, target], starts),
        "gop_max_logit": np.maximum.reduceat(own, starts),
        "gop_margin": mean(own - np.maximum(best_phone, others[:, BLANK])),
        "gop_var_logit": mean(np.square(own - np.repeat(mean(own), lengths))),
        "gop_lpr": own_mean_log_prob - mean_log_probs[:, BLANK + 1 :].max(axis=1),
        "gop_phone_margin": mean((own - best_phone) * in_spike) / mean(in_spike.astype(float)),
    }
