"""Read encoded audio in blocks: by libsndfile, which is faster, or else by FFmpeg's libraries."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import soundfile

from gopray.errors import Reason, Reject, first_line

BLOCK_FRAMES = 1 << 20
HEADER_BYTES = 4096
CHUNK_SIZES = re.compile(r"^ ?(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
CUT_OGG_PAGE = re.compile(r"lacks an end-of-stream bit.*\n.*Junk after the last page")
SPHERE_LENGTH = re.compile(rb"\nsample_count -i (\d+)")
MP3_LENGTH_TAG = re.compile(rb"Xing|Info")
# Programs that write to a pipe cannot know the size, and declare about 2 or 4 GiB.
UNKNOWN_WAV_SIZE = 0x7F000000
UNKNOWN_LENGTH = 2**62
# FFmpeg also knows playlists, with which a file could make it open other files and hosts.
FFMPEG_FORMATS = "aac,amr,asf,matroska,mov,nistsphere"
# A decoder needs some audio before the place that it is asked for.
RUN_UP_S = 0.5
CUT_SHORT = "the audio file is cut short; copy it again"


@dataclass(frozen=True)
class Sound:
    rate: int
    # As the header declares it, if it does.
    seconds: float | None
    # Float32 `[frames, channels]`.
    blocks: Iterator[np.ndarray]


@contextmanager
def open_sound(stream: IO[bytes], start_s: float) -> Iterator[Sound]:
    """The audio from `start_s` on."""
    header = stream.read(HEADER_BYTES)
    stream.seek(0)
    try:
        file = soundfile.SoundFile(stream)
    except soundfile.LibsndfileError:
        stream.seek(0)
        with _open_with_ffmpeg(stream, start_s) as sound:
            yield sound
        return
    with file:
        seconds = file.frames / file.samplerate if file.frames < UNKNOWN_LENGTH else None
        try:
            yield Sound(file.samplerate, seconds, _blocks(file, header, start_s))
        except soundfile.LibsndfileError as error:
            raise _undecodable(error.error_string) from error


def _undecodable(cause: str) -> Reject:
    advice = "save it again as WAV, FLAC, MP3, Ogg, M4A or WebM"
    return Reject(Reason.BAD_AUDIO, f"cannot decode the audio ({cause.rstrip('.')}); {advice}")


def _blocks(file: soundfile.SoundFile, header: bytes, start_s: float) -> Iterator[np.ndarray]:
    position = file.seek(min(round(start_s * file.samplerate), file.frames)) if start_s else 0
    while len(block := file.read(BLOCK_FRAMES, dtype="float32", always_2d=True)):
        position += len(block)
        yield block
    if _is_cut_short(file, header, position):
        raise Reject(Reason.BAD_AUDIO, CUT_SHORT)


def _is_cut_short(file: soundfile.SoundFile, header: bytes, count: int) -> bool:
    """libsndfile reads what is left of a cut file, whose lost words would then score as wrong."""
    if sizes := CHUNK_SIZES.search(file.extra_info):
        return int(sizes[2]) + 1 < int(sizes[1]) < UNKNOWN_WAV_SIZE
    if file.format == "NIST" and (declared := SPHERE_LENGTH.search(header)):
        return count < int(declared[1])
    # Without the tag, an MP3 file's length is only an estimate.
    if file.format == "MP3" and MP3_LENGTH_TAG.search(header):
        return bool(count < 0.95 * file.frames)
    return bool(CUT_OGG_PAGE.search(file.extra_info))


@contextmanager
def _open_with_ffmpeg(stream: IO[bytes], start_s: float) -> Iterator[Sound]:
    import av

    try:
        with av.open(stream, "r", options={"format_whitelist": FFMPEG_FORMATS}) as container:
            track = next(iter(container.streams.audio), None)
            if not (track and track.codec_context and (rate := track.codec_context.rate)):
                raise _undecodable("it has no sound track")
            # A bare AAC stream's length is an estimate, and a video's may be its picture's.
            is_declared = container.format.name != "aac" and not container.streams.video
            seconds = (container.duration or 0) / av.time_base if is_declared else 0
            if start_s > RUN_UP_S:
                container.seek(round((start_s - RUN_UP_S) * av.time_base))
            planar = av.AudioResampler("fltp", rate=rate)
            frames = (out for frame in container.decode(track) for out in planar.resample(frame))
            yield Sound(rate, seconds or None, _ffmpeg_blocks(frames, start_s, seconds))
    except av.FFmpegError as error:
        raise _undecodable("it is damaged, or not audio") from error
    except ValueError as error:
        raise _undecodable(first_line(error)) from error


def _ffmpeg_blocks(frames: Iterator[Any], start_s: float, seconds: float) -> Iterator[np.ndarray]:
    reached = 0.0
    for frame in frames:
        begins = reached if frame.time is None else frame.time
        reached = begins + frame.samples / frame.rate
        early = max(round((start_s - begins) * frame.rate), 0) if start_s else 0
        yield frame.to_ndarray().T[early:]
    if reached < seconds - 0.25:
        raise Reject(Reason.BAD_AUDIO, CUT_SHORT)
