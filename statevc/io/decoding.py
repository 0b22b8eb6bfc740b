"""Decoding an audio file whole, with PyAV, which carries FFmpeg's decoders.

FFmpeg plays whatever part of a damaged file it can, so we compare that with the file's header.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray

from statevc.io.errors import UserError

if TYPE_CHECKING:
    from av.container import InputContainer

SLACK = 0.15  # seconds by which a codec's padding may set a whole file apart from its header
_STATE_THEIR_LENGTH = {"aiff", "au", "caf", "flac", "mov", "nistsphere", "ogg", "w64", "wav"}
_OPEN_ENDED = 0x7FFF0000  # from here up, a WAV's size is a pipe's way to say "unknown"
_LONGEST_OGG_PAGE = 65_307


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    import av

    if not path.is_file():
        raise UserError(f"{path}: {'is a folder' if path.is_dir() else 'no such file'}")
    try:
        with path.open("rb") as file:
            file.raw.name = ""  # type: ignore[attr-defined]  # go by content, not by suffix
            if cause := _damage(file):
                raise UserError(f"{path}: {cause}")
            file.seek(0)
            options = {"protocol_whitelist": "none"}  # so that a playlist opens nothing else
            with av.open(file, "r", options=options, metadata_errors="replace") as container:
                if not container.streams.audio:
                    raise UserError(f"{path}: has no audio track")
                yield container
    except (av.FFmpegError, OSError) as error:
        raise UserError(f"{path}: not readable as audio ({error.strerror})") from None


def _damage(file: BinaryIO) -> str:
    """What is wrong with a file of a format whose length FFmpeg takes as it finds it."""
    size, start = os.fstat(file.fileno()).st_size, file.read(24)
    if not size:
        return "is empty"
    if start.startswith(b"OggS"):
        file.seek(max(size - _LONGEST_OGG_PAGE, 0))
        page = file.read().rpartition(b"OggS\0")[2]  # 21 bytes, a count, and that many lengths
        whole = len(page) >= 22 and len(page) >= 22 + page[21] + sum(page[22 : 22 + page[21]])
        return "" if whole else "is cut short, in the middle of an Ogg page"
    stated = held = 0
    if start.startswith(b"RIFF"):
        stated, held = _data_chunk(file, 12, "<4sI", size, alignment=2)
    elif start.startswith(b"caff"):
        stated, held = _data_chunk(file, 8, ">4sQ", size, alignment=1)
    elif start.startswith(b"riff"):  # Wave64
        stated, held = int.from_bytes(start[16:], "little"), size
    if not 0 < stated < _OPEN_ENDED:
        return ""
    if held < stated:
        return f"is cut short: it holds {held / stated:.0%} of what its header says"
    if start.startswith(b"RIFF") and held > 1.1 * stated and not file.read(3).isalnum():
        return f"has a wrong header, which covers only {stated / held:.0%} of it"
    return ""


def _data_chunk(file: BinaryIO, at: int, layout: str, size: int, alignment: int) -> tuple[int, int]:
    """Go to the samples' end. Return the bytes that their header says, and that follow it."""
    header = struct.Struct(layout)
    file.seek(at)
    while len(chunk := file.read(header.size)) == header.size:
        (name, stated), held = header.unpack(chunk), size - file.tell()
        file.seek(min(stated + stated % alignment, held), os.SEEK_CUR)
        if name == b"data":
            return stated, held
    return 0, 0


def _stated(container: InputContainer) -> float | None:
    """The length in the header; None where FFmpeg has none, or guesses it from the bit rate."""
    stream, kind = container.streams.audio[0], container.format.name.partition(",")[0]
    if kind == "matroska" and len(container.streams) == 1 and container.duration:
        return container.duration / 1e6
    # Only the header that gives an MP3's length also gives its encoder's delay.
    has_header = kind in _STATE_THEIR_LENGTH or (kind == "mp3" and stream.start_time)
    if has_header and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return None


def duration(path: Path, limit: float) -> float:
    """Return the length in seconds, without decoding. Counting stops once it is past `limit`."""
    with _opened(path) as container:
        if stated := _stated(container):
            return stated
        total = 0.0
        for packet in container.demux(audio=0):
            if packet.duration and packet.time_base:
                total += float(packet.duration * packet.time_base)
            elif packet.size:
                frames = container.streams.audio[0].decode(packet)
                total += sum(frame.samples / frame.rate for frame in frames)
            if total > limit:
                break
        return total


def decode(path: Path, limit: float) -> tuple[NDArray[np.float32], int]:
    """Return the first track as [channels, samples], and its rate. It too stops past `limit`."""
    import av

    with _opened(path) as container:
        stream, stated = container.streams.audio[0], _stated(container)
        as_floats, parts, shapes = av.AudioResampler("flt"), [], set()
        held = lost = 0.0
        for packet in container.demux(stream):
            try:
                frames = stream.decode(packet)
            except av.InvalidDataError:
                if container.format.name != "mp3":  # whose tags may pass for a frame
                    raise UserError(f"{path}: is damaged or cut short at {held:.1f} s") from None
                frames, lost = [], lost + float((packet.duration or 0) * (packet.time_base or 0))
            for frame in frames:
                shapes.add((frame.rate, frame.layout.nb_channels))
                if len(shapes) > 1:
                    raise UserError(f"{path}: changes its rate or channels at {held:.1f} s")
                parts += [part.to_ndarray()[0] for part in as_floats.resample(frame)]
                held += frame.samples / frame.rate
            if held > limit:
                break
    if lost > SLACK:
        raise UserError(f"{path}: is damaged: {lost:.1f} s of it can't be decoded")
    if stated and held <= limit and held < stated - SLACK:
        raise UserError(f"{path}: is cut short: it holds {held:.1f} s of its header's {stated:.1f}")
    if not parts:
        raise UserError(f"{path}: holds no samples")
    ((rate, channels),) = shapes
    samples = np.concatenate(parts, dtype=np.float32).reshape(-1, channels).T
    if stated and held < stated + SLACK:  # AAC fills up its last frame
        samples = samples[:, : round(stated * rate)]
    return samples, rate
