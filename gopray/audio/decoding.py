"""A recording, or a segment of one, as the samples that a model takes."""

import io
import math
from functools import lru_cache

import numpy as np
import soxr

from gopray.audio import MAX_SECONDS, MIN_SECONDS, SAMPLE_RATE
from gopray.audio.containers import Sound, open_sound
from gopray.errors import GoprayError, Reason, Reject
from gopray.files import Unavailable, is_url, open_file, read_bytes, retrying

# Fainter clips are raised to this peak, or the models' normalisers would take them for silence.
LEAST_PEAK = 0.02
# Segment lists round their times, and lossy formats move the end a little.
OVERSHOOT_S = 0.5
# The spectrum is judged on this many frames, spread over the clip.
PROBES, PROBE_SAMPLES = 128, 256
TELEPHONE_HZ = 4300
NARROWBAND_SHARE = 1e-5
PROBE_WINDOW = np.blackman(PROBE_SAMPLES).astype(np.float32)
IS_HIGH = np.fft.rfftfreq(PROBE_SAMPLES, 1 / SAMPLE_RATE) > TELEPHONE_HZ


def decode(
    audio: bytes | str | None, start_s: float | None = None, end_s: float | None = None
) -> np.ndarray:
    """Float32 samples of an encoded clip, or of the file at a path or URL."""
    if audio is None:
        raise Reject(Reason.MISSING_AUDIO, "the row has no audio; give a file")
    start, end = start_s or 0.0, math.inf if end_s is None else end_s
    if not 0 <= start < end:
        raise Reject(Reason.BAD_SEGMENT, f"the segment runs from {start} s to {end} s; correct it")
    try:
        content = _download(audio) if isinstance(audio, str) and is_url(audio) else audio
        samples = retrying(lambda: _open_and_read(content, start, end))
    except (Reject, Unavailable):
        # A passing fault says nothing about the row, and must not lose it.
        raise
    except GoprayError as error:
        raise Reject(Reason.MISSING_AUDIO, f"{str(error)[:400]}; correct the path") from error
    if (peak := max(samples.max(), -samples.min())) < LEAST_PEAK:
        samples = samples / peak * LEAST_PEAK
    return samples


# Whole, since a decoder would take a dropped connection for a damaged file. The last is kept for
# its other segments.
_download = lru_cache(maxsize=1)(read_bytes)


def _open_and_read(content: bytes | str, start: float, end: float) -> np.ndarray:
    with (
        io.BytesIO(content) if isinstance(content, bytes) else open_file(content) as stream,
        open_sound(stream, start) as sound,
    ):
        return _read(sound, start, end)


def _read(sound: Sound, start: float, end: float) -> np.ndarray:
    """In blocks, so that a long recording is never held at its own rate or in all its channels."""
    limit = f"the clip lasts over {MAX_SECONDS // 60} minutes; cut it into parts"
    if min(end, sound.seconds or 0) - start > MAX_SECONDS:
        raise Reject(Reason.TOO_LONG, limit)
    wanted = round(min(end - start, MAX_SECONDS + 1) * sound.rate)
    resampler = soxr.ResampleStream(sound.rate, SAMPLE_RATE, 1)
    parts, count, lowest, highest = [], 0, math.inf, -math.inf
    for channels in sound.blocks:
        channels = channels[: wanted - count]
        block = channels[:, 0] if channels.shape[1] == 1 else channels.mean(axis=1)
        if not np.isfinite(block).all():
            raise Reject(Reason.BAD_AUDIO, "the audio has NaN or infinite samples; export it again")
        lowest, highest = block.min(initial=lowest), block.max(initial=highest)
        parts.append(block if sound.rate == SAMPLE_RATE else resampler.resample_chunk(block))
        count += len(block)
        if count == wanted:
            break
    seconds = count / sound.rate
    if seconds > MAX_SECONDS:
        raise Reject(Reason.TOO_LONG, limit)
    if start + seconds + OVERSHOOT_S < end < math.inf or (start and not count):
        raise Reject(Reason.BAD_SEGMENT, "the segment runs past the recording's end; correct it")
    if seconds < MIN_SECONDS:
        raise Reject(Reason.TOO_SHORT, f"the clip has only {count} samples; record it again")
    if lowest == highest:
        raise Reject(Reason.SILENT_AUDIO, "the clip is digital silence; check the microphone")
    return np.concatenate([*parts, resampler.resample_chunk(np.empty(0, np.float32), last=True)])


def is_narrowband(samples: np.ndarray) -> bool:
    """Whether the sound stops near 4 kHz, as a telephone's does, whatever rate it is stored at."""
    frames = samples[: len(samples) // PROBE_SAMPLES * PROBE_SAMPLES].reshape(-1, PROBE_SAMPLES)
    spectra = np.fft.rfft(frames[:: max(len(frames) // PROBES, 1)] * PROBE_WINDOW).view(np.float32)
    # The lowest bins hold any offset and hum, which are not speech.
    power = np.einsum("ij,ij->j", spectra, spectra).reshape(-1, 2)[3:]
    return bool(power[IS_HIGH[3:]].sum() < NARROWBAND_SHARE * power.sum())
