"""The one way in and out for audio: mono, 16 kHz, float32 in memory and 16-bit on disk."""

import hashlib
import io
import os
from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from statevc.io import decoding
from statevc.io.errors import UserError
from statevc.io.files import replacing

RATE = 16_000
RATES = range(8_000, 192_001)  # of samples that come without a file
MIN_SECONDS = 0.2  # 9 WavLM frames, which every method and judge can work with
MAX_SECONDS = 3600
FULL_SCALE = 32_768
MAX_PEAK = 100  # floats beyond this are on the scale of integers, or are no audio
INVERTED = -0.5  # the correlation with the loudest channel below which another would cancel it

# libsndfile writes these without a header, or at a scale or rate that doesn't read back.
_UNFIT_FORMATS = ("RAW", "MAT4", "MAT5", "SD2", "WVE", "XI")

Wave = NDArray[np.float32]  # [samples], full scale at ±1
Pcm = NDArray[np.int16]
Audio = str | os.PathLike[str] | tuple[Any, int]  # a file, or an array or tensor with its rate


def version(path: Path) -> Hashable:
    """A value that changes whenever the file does, for remembering what was read from it."""
    try:
        status = path.stat()
    except OSError as error:
        cause = "no such file" if isinstance(error, FileNotFoundError) else error.strerror
        raise UserError(f"{path}: {cause}") from None
    return status.st_ino, status.st_size, status.st_ctime_ns


def seconds(path: Path) -> float:
    """Return a file's duration: from its header or, where that has none, from its packets."""
    return _seconds(path, version(path))


@lru_cache(maxsize=1 << 17)
def _seconds(path: Path, _version: Hashable) -> float:
    return decoding.duration(path, MAX_SECONDS)


def check(path: Path) -> float:
    """Return a file's duration; refuse one that is too short or too long."""
    return _check_length(seconds(path), str(path))


def _check_length(duration: float, name: str) -> float:
    if duration < MIN_SECONDS:
        raise UserError(f"{name}: too short ({duration:.3f} s); the minimum is {MIN_SECONDS} s")
    if duration > MAX_SECONDS:
        raise UserError(f"{name}: too long; the limit is {MAX_SECONDS} s")
    return duration


def read(path: Path, may_be_silent: bool = False, to_rate: int = RATE) -> Wave:
    """Read speech at any rate and channel count, as the mean of its channels."""
    check(path)
    channels, rate = decoding.decode(path, MAX_SECONDS)
    _check_length(channels.shape[1] / rate, str(path))
    return _prepared(channels, rate, str(path), may_be_silent, to_rate)


def load(audio: Audio, name: str, may_be_silent: bool = False) -> Wave:
    """Take a caller's audio as `read` takes a file. `name` stands for samples in messages."""
    if isinstance(audio, str | os.PathLike):
        return read(Path(audio).expanduser(), may_be_silent)
    if not (isinstance(audio, tuple) and len(audio) == 2):
        # The rate is not optional: 24 kHz audio taken for 16 kHz would get plausible scores.
        raise UserError(f"{name}: should be a path or (samples, rate), not {type(audio).__name__}")
    samples, rate = _as_array(audio[0]).squeeze(), _as_array(audio[1])
    if rate.ndim or rate.item() not in RATES:
        raise UserError(
            f"{name}: has the rate {str(rate)[:20]}; (samples, rate) takes 8000 to 192000"
        )
    if samples.dtype == np.int16:
        samples = from_pcm(samples)
    channels = np.atleast_2d(samples)
    if len(channels) > channels.shape[1] > 0:
        channels = channels.T
    if channels.dtype.kind != "f" or channels.ndim > 2 or len(channels) > 2:
        raise UserError(
            f"{name}: is {samples.dtype} of shape {list(samples.shape)}; it should be one clip, "
            "mono or stereo, as floats within ±1 or as int16"
        )
    _check_length(channels.shape[1] / int(rate), name)
    return _prepared(channels.astype(np.float32), int(rate), name, may_be_silent)


def _as_array(value: Any) -> NDArray[Any]:
    if hasattr(value, "detach"):  # a tensor, perhaps of a 16-bit type that NumPy lacks
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    return np.asarray(value)


def _prepared(
    channels: NDArray[np.float32], rate: int, name: str, may_be_silent: bool, to_rate: int = RATE
) -> Wave:
    """From [channels, samples] at any rate to mono at `to_rate`, within full scale."""
    if not np.isfinite(channels).all():
        raise UserError(f"{name}: holds non-finite samples (NaN or infinity)")
    wave = _mono(channels)
    if (peak := np.abs(wave).max()) > MAX_PEAK:
        raise UserError(f"{name}: holds float samples up to {peak:.0f}; full scale is ±1")
    if not (may_be_silent or wave.any()):
        raise UserError(f"{name}: is silent")
    if rate != to_rate:
        wave = soxr.resample(wave, rate, to_rate)
    return wave / max(np.abs(wave).max(), np.float32(1))


def _mono(channels: NDArray[np.float32]) -> Wave:
    """The mean of the channels. One that is wired the other way round is turned back first."""
    if len(channels) == 1:
        return np.ascontiguousarray(channels[0])
    products = channels @ channels.T
    loudest = products.diagonal().argmax()
    scale = np.sqrt(products.diagonal()) * np.sqrt(products[loudest, loudest])
    signs = np.where(products[loudest] < INVERTED * scale, -1, 1).astype(np.float32)
    wave: Wave = signs @ channels / np.float32(len(channels))
    return wave


def content_hash(pcm: Pcm) -> str:
    return hashlib.sha256(pcm.tobytes()).hexdigest()[:32]


def quantise(wave: Wave) -> tuple[Pcm, int]:
    """Round to 16 bits. Return the samples and how many lay beyond full scale and were clipped."""
    if not np.isfinite(wave).all():
        raise UserError("the converted audio holds non-finite samples")
    pcm = np.rint(wave.clip(-1, 1) * FULL_SCALE).clip(max=FULL_SCALE - 1).astype(np.int16)
    return pcm, int((np.abs(wave) > 1).sum())


def from_pcm(pcm: Pcm) -> Wave:
    """Return what `read` would give for these samples once saved."""
    return pcm.astype(np.float32) / np.float32(FULL_SCALE)


def output_format(path: Path) -> str:
    """Return the container that a file name asks for."""
    name = path.suffix[1:].upper()
    if name not in soundfile.available_formats() or name in _UNFIT_FORMATS:
        raise UserError(f"{path}: name the output .wav, .flac, .ogg or another soundfile format")
    return name


def encoded(path: Path, pcm: Pcm, comment: str = "") -> bytes:
    """Return the content of a file in the format of `path`'s suffix."""
    content = io.BytesIO()  # so that a full disk is an OSError that names its cause
    with soundfile.SoundFile(content, "w", RATE, 1, format=output_format(path)) as file:
        if comment and file.format in ("WAV", "FLAC", "OGG"):
            file.comment = comment
        for start in range(0, len(pcm), RATE):  # libsndfile's Vorbis crashes on one long write
            file.write(pcm[start : start + RATE])
    return content.getvalue()


def write(path: Path, pcm: Pcm, comment: str = "") -> None:
    """Write a file whole."""
    with replacing(path) as partial:
        partial.write_bytes(encoded(path, pcm, comment))
