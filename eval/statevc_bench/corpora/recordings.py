"""Real speech that a method or a judge hears."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from statevc.io import audio, decoding
from statevc.io.audio import Wave
from statevc.io.errors import UserError
from statevc.io.files import sha256
from statevc_bench.corpora.pairs import Pair, Utterance

# Users' systems and judges get one source with each of the references, and then the next source.
REMEMBERED, LONGEST_REMEMBERED = 128, 40  # recordings, and seconds


@dataclass(frozen=True)
class Noise:
    """Files that sound together, equally loud. One that ends too soon starts again."""

    paths: tuple[Path, ...]
    starts: tuple[float, ...]  # where each begins, as a share of its length
    snr: float  # dB: the speech's mean power over the noise's, pauses included

    def added_to(self, speech: Wave, rate: int) -> Wave:
        noise = np.zeros(len(speech))
        for path, start in zip(self.paths, self.starts, strict=True):
            wave = audio.read(path, to_rate=rate)
            first = int(start * len(wave))
            noise += wave.take(np.arange(first, first + len(speech)), mode="wrap") / _rms(wave)
        if not noise.any():
            raise UserError(f"{self.paths[0]}: is silent in the part that was drawn as noise")
        mixed = speech + noise * (_rms(speech) / _rms(noise) * 10 ** (-self.snr / 20))
        return np.asarray(mixed / max(np.abs(mixed).max(), 1), np.float32)


def _rms(wave: NDArray[np.floating]) -> float:
    return float(np.sqrt(np.square(wave, dtype=np.float64).mean()))


@dataclass(frozen=True)
class Recording:
    """One file, or several joined and cut; perhaps with noise."""

    paths: tuple[Path, ...]
    samples: int | None = None
    noise: Noise | None = None

    @property
    def files(self) -> tuple[Path, ...]:
        """All that `read` opens."""
        return self.paths + (self.noise.paths if self.noise else ())

    @property
    def is_plain(self) -> bool:
        """Whether it is one of the corpus's files as it stands."""
        return self.samples is None and self.noise is None

    @staticmethod
    def of(utterance: Utterance) -> "Recording":
        return Recording((utterance.path,))

    def read(self, may_be_silent: bool = False, rate: int = audio.RATE) -> Wave:
        if seconds_of(self) > LONGEST_REMEMBERED:
            return self.decode(may_be_silent, rate)
        versions = tuple(map(audio.version, self.files))
        return _remembered(self, versions, may_be_silent, rate).copy()

    def decode(self, may_be_silent: bool, rate: int) -> Wave:
        waves = [audio.read(path, may_be_silent, rate) for path in self.paths]
        wave = np.concatenate(waves)[: self.samples and self.samples * rate // audio.RATE]
        return self.noise.added_to(wave, rate) if self.noise else wave

    def as_file(self, scratch: Path) -> Path:
        """The corpus's own file; or, if it is changed, a WAV at the corpus's rate in `scratch`."""
        if self.is_plain:
            return self.paths[0].absolute()
        _, rate = decoding.decode(self.paths[0], limit=0)
        soundfile.write(scratch, audio.quantise(self.read(rate=rate))[0], rate)
        return scratch


@lru_cache(maxsize=REMEMBERED)
def _remembered(recording: Recording, _versions: Hashable, may_be_silent: bool, rate: int) -> Wave:
    return recording.decode(may_be_silent, rate)


def reference_of(pair: Pair, seconds: float | None) -> Recording:
    """The pair's reference; for a duration, joined with the speaker's spare speech and cut."""
    if seconds is None:
        return Recording.of(pair.reference)
    paths, total = [], 0.0
    for utterance in (pair.reference, *pair.spare):
        paths.append(utterance.path)
        total += audio.seconds(utterance.path)
        if total >= seconds:
            return Recording(tuple(paths), round(seconds * audio.RATE))
    raise UserError(
        f"{pair.reference.path}: its speaker has only {total:.1f} s of speech for a reference "
        f"of {seconds:g} s"
    )


def seconds_of(recording: Recording) -> float:
    """The duration, for balancing work; 0 if it is unreadable, which the work itself reports."""
    try:
        return (
            recording.samples / audio.RATE if recording.samples else audio.seconds(*recording.paths)
        )
    except UserError:
        return 0.0


def fingerprint(path: Path) -> str:
    """Hashes of a file's samples and of its bytes, for `same_audio`."""
    return f"{audio.content_hash(audio.quantise(audio.read(path))[0])[:16]}:{sha256(path)[:16]}"


def same_audio(one: str, other: str) -> bool:
    """Compare fingerprints. A missing one, as in format 1, contradicts nothing.

    Equal samples hold across containers, and equal bytes across decoders that round differently.
    """
    return not (one and other) or any(map(str.__eq__, one.split(":"), other.split(":")))
