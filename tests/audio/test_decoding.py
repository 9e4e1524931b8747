import io

import av
import numpy as np
import pytest
import soxr

from gopray.audio.decoding import decode
from gopray.errors import Reason, Reject
from tests.builders import CLIP, SPEECH, encode, noise


def reason(*audio):
    with pytest.raises(Reject) as caught:
        decode(*audio)
    return caught.value.reason


@pytest.mark.parametrize(
    ("rate", "channels", "format", "subtype"),
    [
        (16_000, 1, "WAV", "FLOAT"),
        (22_050, 1, "FLAC", "PCM_16"),
        (44_100, 2, "WAV", "PCM_24"),
        (48_000, 2, "OGG", "VORBIS"),
        (48_000, 1, "OGG", "OPUS"),
        (44_100, 1, "MP3", None),
        (16_000, 1, "NIST", "PCM_16"),
    ],
)
def test_rates_channels_and_formats_give_the_same_speech(rate, channels, format, subtype):
    saved = np.tile(soxr.resample(0.7 * SPEECH, 16_000, rate)[:, None], channels)
    samples = decode(encode(saved, rate, format, subtype))
    assert samples.dtype == np.float32
    assert abs(len(samples) - len(SPEECH)) <= 1
    assert np.corrcoef(samples[: len(SPEECH) - 1], SPEECH[:-1])[0, 1] > 0.98


@pytest.mark.parametrize("count", [0, 399, 400])
def test_a_few_samples_are_too_short(count):
    assert reason(encode(noise(count))) == Reason.TOO_SHORT


@pytest.mark.parametrize("format", ["WAV", "FLAC", "MP3", "OGG", "NIST", "AIFF"])
def test_a_file_cut_short_is_refused(format):
    whole = encode(np.tile(SPEECH, 3), format=format)
    assert reason(whole[: len(whole) // 2]) == Reason.BAD_AUDIO


def test_a_wav_file_written_to_a_pipe_is_read():
    whole = bytearray(encode(SPEECH))
    whole[4:8] = whole[40:44] = b"\xff\xff\xff\xff"
    assert len(decode(bytes(whole))) == len(SPEECH)


def test_other_faults_are_named(tmp_path):
    assert reason(None) == reason(str(tmp_path / "absent.wav")) == Reason.MISSING_AUDIO
    assert reason(str(tmp_path)) == reason("a\0b") == Reason.MISSING_AUDIO
    assert reason(b"") == reason(b"<html>Not found</html>") == Reason.BAD_AUDIO
    assert reason(encode(np.append(SPEECH, np.nan), subtype="FLOAT")) == Reason.BAD_AUDIO
    assert reason(encode(np.zeros(16_000))) == Reason.SILENT_AUDIO


def test_the_length_limit_is_exact():
    assert len(decode(encode(noise(3600 * 1000), 1000))) == 3600 * 16_000
    too_long = encode(noise(3600 * 1000 + 1), 1000)
    assert reason(too_long) == Reason.TOO_LONG
    assert len(decode(too_long, 3000, 3002)) == 2 * 16_000


def by_ffmpeg(samples, format, codec, **options):
    stream = io.BytesIO()
    with av.open(stream, "w", format=format, options=options) as container:
        track = container.add_stream(codec, rate=48_000, layout="stereo")
        planes = np.tile(soxr.resample(samples, 16_000, 48_000), (2, 1))
        frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout="stereo")
        frame.rate, frame.pts = 48_000, 0
        container.mux(track.encode(frame) + track.encode(None))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("format", "codec", "options"),
    [("ipod", "aac", {}), ("webm", "libopus", {}), ("webm", "libopus", {"live": "1"})],
    ids=["m4a", "webm", "webm with no length, as browsers record it"],
)
def test_phones_and_browsers_recordings(format, codec, options):
    speech = np.tile(0.7 * SPEECH, 3)
    saved = by_ffmpeg(speech, format, codec, **options)
    samples = decode(saved)
    assert 0 <= len(samples) - len(speech) < 1600
    assert np.corrcoef(samples[: len(speech)], speech)[0, 1] > 0.95
    segment = decode(saved, 3.0, 5.0)
    assert len(segment) == 32_000
    # These containers keep time to the millisecond.
    lags = (speech[48_000 + lag : 80_000 + lag] for lag in range(-16, 17))
    assert max(np.corrcoef(segment, own)[0, 1] for own in lags) > 0.95
    if not options:
        assert reason(saved[: len(saved) // 2]) == Reason.BAD_AUDIO


def test_a_playlist_cannot_make_us_open_other_files(tmp_path, monkeypatch):
    (tmp_path / "secret.flac").write_bytes(CLIP.read_bytes())
    monkeypatch.chdir(tmp_path)
    assert reason(b"ffconcat version 1.0\nfile secret.flac\n") == Reason.BAD_AUDIO


def test_a_segment_is_the_same_samples():
    assert np.array_equal(decode(str(CLIP), 0.5, 1.25), SPEECH[8000:20_000])
    assert np.array_equal(decode(str(CLIP), 0.5), SPEECH[8000:])
    for start, end in ((2, 1), (-1, 1), (1, 60), (60, 61), (60, None)):
        assert reason(str(CLIP), start, end) == Reason.BAD_SEGMENT
