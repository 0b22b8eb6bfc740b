"""Conditions: a shorter reference, or noise on the reference or the source.

A condition changes what every system is given, and never what it is scored against.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, Strict

from statevc.io import audio
from statevc.io.errors import UserError, raise_all
from statevc.io.settings import Positive, settings
from statevc_bench.corpora.ids import as_text, short_hash
from statevc_bench.corpora.pairs import Pair, Utterance
from statevc_bench.corpora.recordings import Noise, Recording, reference_of
from statevc_bench.corpora.speakers import files_below
from statevc_bench.corpora.splits import Split
from statevc_bench.corpora.suffixes import AUDIO

Seconds = Annotated[Positive, Field(ge=audio.MIN_SECONDS, le=audio.MAX_SECONDS)]
Decibels = Annotated[float, Strict(), Field(ge=-30, le=60)]
LEVELS = ("reference_seconds", "reference_snr", "source_snr")
TALKERS = 6  # in babble


@settings
class Condition:
    reference_seconds: Seconds | None = None
    reference_snr: Decibels | None = None
    source_snr: Decibels | None = None
    noise: Path | None = None  # a folder of recordings; None: babble

    @property
    def levels(self) -> dict[str, float]:
        """Those that are set; none under the paper's protocol."""
        return {key: value for key in LEVELS if (value := getattr(self, key)) is not None}

    @property
    def is_noisy(self) -> bool:
        return self.reference_snr is not None or self.source_snr is not None


class Inputs:
    """What systems are given for each pair. `babble` is needed if it is the condition's noise."""

    def __init__(self, condition: Condition, babble: Split | None = None) -> None:
        self.condition, self._babble = condition, babble
        self._made: dict[tuple[Utterance, float | None, float | None], Recording] = {}

    def source(self, pair: Pair) -> Recording:
        key = pair.source, None, self.condition.source_snr
        if key not in self._made:
            self._made[key] = self._noisy(Recording.of(pair.source), pair.source, key[2])
        return self._made[key]

    def reference(self, pair: Pair, seconds: float | None = None) -> Recording:
        """`seconds` is a system's own duration, as in Figure 2."""
        seconds = seconds or self.condition.reference_seconds
        key = pair.reference, seconds, self.condition.reference_snr
        if key not in self._made:
            self._made[key] = self._noisy(reference_of(pair, seconds), pair.reference, key[2])
        return self._made[key]

    def check(self, pairs: Sequence[Pair]) -> None:
        """Refuse a condition that some of these pairs can't be given."""
        problems: dict[str, None] = {}
        for pair in pairs if self.condition.levels else ():
            try:
                for side in (self.source(pair), self.reference(pair)):
                    for path in side.noise.paths if side.noise else ():
                        audio.check(path)
            except UserError as error:
                problems[str(error)] = None
        raise_all([*problems])

    def describe(self) -> dict[str, Any]:
        """For run.json. Runs with the same description gave their systems the same inputs."""
        if not self.condition.is_noisy:
            return dict(self.condition.levels)
        files = (f"{as_text(p.name)} {p.stat().st_size}" for own in self._talkers for p in own)
        noise = (
            f"babble from {self._babble.name}"
            if self._babble
            else f"noise from {as_text(self._folder.resolve().name)}"
        )
        return {**self.condition.levels, "noise": noise, "noise_files": short_hash(*files)}

    def _noisy(self, clean: Recording, utterance: Utterance, snr: float | None) -> Recording:
        """An utterance gets the same noise at every SNR, and in every pair."""
        if snr is None:
            return clean
        numbers = range(len(self._talkers))
        chosen = sorted(numbers, key=lambda number: _draw(utterance.id, "talker", number))[:TALKERS]
        paths = tuple(
            self._talkers[n][int(_draw(utterance.id, "file", n) * len(self._talkers[n]))]
            for n in chosen
        )
        starts = tuple(_draw(utterance.id, "start", n) for n in chosen)
        return replace(clean, noise=Noise(paths, starts, snr))

    @cached_property
    def _talkers(self) -> list[list[Path]]:
        """Each talker's recordings. A user's folder is one talker, so its files aren't mixed."""
        if self._babble:
            by_speaker = defaultdict(list)
            for utterance in self._babble.utterances():
                by_speaker[utterance.speaker].append(utterance.path)
            return [by_speaker[speaker] for speaker in sorted(by_speaker)]
        if not (files := [f for f in files_below(self._folder) if f.suffix.lower() in AUDIO]):
            raise UserError(f"condition.noise={self.condition.noise}: holds no audio")
        return [files]

    @property
    def _folder(self) -> Path:
        assert self.condition.noise
        return self.condition.noise.expanduser().absolute()


def _draw(*seed: object) -> float:
    """A number in [0, 1) that depends on the seed alone, and on no library's version."""
    digest = hashlib.sha256(":".join(map(str, seed)).encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48
