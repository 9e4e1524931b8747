"""First frame labels, from a Gaussian HMM over cepstra that starts from evenly spaced phones.

A network with a wide context can put a phone anywhere near its sound. Cepstra see 25 ms, so
their boundaries fall where the sound changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import fft, ndimage

from gopray.aligning.hmm import STEP_S, align_states
from gopray.audio import SAMPLE_RATE
from gopray.audio.mel import mel_filters
from gopray.phones import SILENCE, STATE_COUNT, STATES_PER_PHONE

HOP, WINDOW, SPECTRUM = round(STEP_S * SAMPLE_RATE), 400, 512
MEL_FILTERS = mel_filters(SPECTRUM, 30)
COEFFICIENTS = 13
PAIRS = torch.triu_indices(3 * COEFFICIENTS + 1, 3 * COEFFICIENTS + 1)
ROUNDS = 14
# Gaussians need little data, so they are fitted on about this many clips.
FITTING_CLIPS = 700
# In frames: how hard a state's covariance is drawn to that of all states.
PRIOR_WEIGHT = 100
# Neighbouring frames are far from independent, so their likelihoods are discounted.
ACOUSTIC_SCALE = 0.2


@dataclass(frozen=True)
class Transcribed:
    cepstra: np.ndarray
    phones: np.ndarray
    words: np.ndarray


def cepstra(waveform: np.ndarray) -> np.ndarray:
    """`[steps, COEFFICIENTS]`, normalised over the clip. Each window is centred on its step."""
    emphasised = np.pad(waveform[1:] - 0.97 * waveform[:-1], ((WINDOW - HOP) // 2, WINDOW))
    windows = np.lib.stride_tricks.sliding_window_view(emphasised, WINDOW)[::HOP]
    windows = windows[: len(waveform) // HOP] * np.hamming(WINDOW).astype(np.float32)
    energies = np.abs(fft.rfft(windows, SPECTRUM)) ** 2 @ MEL_FILTERS
    values = fft.dct(np.log(energies + 1e-6 * energies.mean() + 1e-20))[:, :COEFFICIENTS]
    return np.asarray((values - values.mean(0)) / (values.std(0) + 1e-6), np.float16)


def first_alignments(clips: Sequence[Transcribed]) -> list[tuple[np.ndarray, np.ndarray]]:
    """What `align_states` gives for each clip."""
    fitting = clips[:: max(len(clips) // FITTING_CLIPS, 1)]
    features = [_with_slopes(clip.cepstra) for clip in fitting]
    states = [_evenly_spaced(clip) for clip in fitting]
    for number in range(ROUNDS):
        # Full covariances fit the first, wrong segments too well to leave them.
        weights = _fit(features, states, is_diagonal=number < ROUNDS // 2)
        states = [
            _align(clip, own, weights)[0] for clip, own in zip(fitting, features, strict=True)
        ]
    return [_align(clip, _with_slopes(clip.cepstra), weights) for clip in clips]


def _with_slopes(values: np.ndarray) -> torch.Tensor:
    """The cepstra, their first and second slopes, and a constant 1."""
    columns = [values.astype(np.float32)]
    for _ in range(2):
        columns.append(ndimage.correlate1d(columns[-1], [-0.4, -0.2, 0, 0.2, 0.4], axis=0))
    return torch.from_numpy(np.column_stack([*columns, np.ones(len(values), np.float32)]))


def _chain(clip: Transcribed) -> np.ndarray:
    return (STATES_PER_PHONE * (clip.phones[:, None] - 1) + 1 + range(STATES_PER_PHONE)).ravel()


def _evenly_spaced(clip: Transcribed) -> np.ndarray:
    loud = np.flatnonzero(clip.cepstra[:, 0] >= clip.cepstra[:, 0].mean())
    chain, states = _chain(clip), np.full(len(clip.cepstra), SILENCE)
    speech = states[loud[0] : loud[-1] + 1]
    speech[:] = chain[np.arange(len(speech)) * len(chain) // len(speech)]
    return states


def _fit(features: list[torch.Tensor], states: list[np.ndarray], is_diagonal: bool) -> np.ndarray:
    """Each state's log likelihood, as weights on the products of pairs of features."""
    frames = torch.cat([own[: len(labels)] for own, labels in zip(features, states, strict=True)])
    labels, size = torch.from_numpy(np.concatenate(states)), frames.shape[1] - 1
    overall = frames[:, :size].T.cov().double() + 1e-3 * torch.eye(size)
    rows, columns = PAIRS
    weights = []
    by_state = labels.argsort(stable=True).split(labels.bincount(minlength=STATE_COUNT).tolist())
    for chosen in by_state:
        own = frames.index_select(0, chosen)[:, :size].double()
        mean = own.sum(0) / (len(own) + 1)
        scatter = (own - mean).T @ (own - mean) + PRIOR_WEIGHT * overall
        covariance = scatter / (len(own) + PRIOR_WEIGHT)
        covariance = covariance.diag().diag() if is_diagonal else covariance
        centring = torch.column_stack([torch.eye(size), -mean])
        form = centring.T @ torch.linalg.solve(covariance, centring)
        form[-1, -1] += covariance.logdet()
        weights.append(form[rows, columns] * torch.where(rows == columns, -0.5, -1.0))
    return ACOUSTIC_SCALE * torch.stack(weights, dim=1).float().numpy()


def _align(
    clip: Transcribed, features: torch.Tensor, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A clip has few of the states, and diagonal covariances few of the pairs."""
    states, used = np.union1d(_chain(clip), SILENCE), np.flatnonzero(weights.any(axis=1))
    by_feature, (rows, columns) = features.T.contiguous(), PAIRS[:, used]
    pairs = by_feature.index_select(0, rows).mul_(by_feature.index_select(0, columns))
    scores = np.zeros((len(features), STATE_COUNT), np.float32)
    scores[:, states] = pairs.T @ torch.from_numpy(weights[:, states][used])
    return align_states(scores, clip.phones, clip.words)
