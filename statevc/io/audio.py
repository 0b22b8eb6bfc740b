"""The one way in and out for audio: mono, 16 kHz, float32 in memory and 16-bit on disk."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from statevc.io.errors import UserError
from statevc.io.files import replacing

RATE = 16_000
MIN_SECONDS = 0.2  # 9 WavLM frames, which every method and judge can work with
MAX_SECONDS = 3600
FULL_SCALE = 32_768
MAX_PEAK = 100  # floats beyond this are on the scale of integers, and would be clipped to noise

# libsndfile writes these without a header, or at a scale or rate that doesn't read back.
_UNFIT_FORMATS = ("RAW", "MAT4", "MAT5", "SD2", "WVE", "XI")

Wave = NDArray[np.float32]  # [samples], full scale at ±1
Pcm = NDArray[np.int16]


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise UserError(f"{path}: not readable as audio ({cause}); give WAV or FLAC") from None
    except TypeError:  # how soundfile answers a `.raw` file
        raise UserError(f"{path}: not readable as audio (it has no header)") from None


def seconds(path: Path) -> float:
    """Return a file's duration, from its header."""
    with _opened(path) as file:
        return float(file.frames / file.samplerate)


def check(path: Path) -> float:
    """Return a file's duration; refuse, from its header, one that is too short or too long."""
    duration = seconds(path)
    if duration < MIN_SECONDS:
        raise UserError(f"{path}: too short ({duration:.3f} s); the minimum is {MIN_SECONDS} s")
    if duration > MAX_SECONDS:
        raise UserError(f"{path}: too long ({duration:.0f} s); the limit is {MAX_SECONDS} s")
    return duration


def read(path: Path, may_be_silent: bool = False) -> Wave:
    """Read speech at any rate and channel count, as the mean of its channels at 16 kHz."""
    check(path)
    with _opened(path) as file:
        wave: Wave = file.read(dtype="float32", always_2d=True).mean(axis=1)
        rate = file.samplerate
    if not np.isfinite(wave).all():
        raise UserError(f"{path}: holds non-finite samples (NaN or infinity)")
    if (peak := np.abs(wave).max(initial=0)) > MAX_PEAK:
        raise UserError(f"{path}: holds float samples up to {peak:.0f}; full scale is ±1")
    if not (may_be_silent or wave.any()):
        raise UserError(f"{path}: is silent, or its channels cancel")
    return resample(wave, rate)


def resample(wave: Wave, rate: float) -> Wave:
    """Return audio of any rate at 16 kHz."""
    return wave if rate == RATE else soxr.resample(wave, rate, RATE)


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


def write(path: Path, pcm: Pcm, comment: str = "") -> None:
    """Write a file whole, in the format of its suffix."""
    encoded = io.BytesIO()  # so that a full disk is an OSError that names its cause
    with soundfile.SoundFile(encoded, "w", RATE, 1, format=output_format(path)) as file:
        if comment and file.format in ("WAV", "FLAC", "OGG"):
            file.comment = comment
        for start in range(0, len(pcm), RATE):  # libsndfile's Vorbis crashes on one long write
            file.write(pcm[start : start + RATE])
    with replacing(path) as partial:
        partial.write_bytes(encoded.getbuffer())
