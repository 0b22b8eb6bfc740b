"""What every corpus offers, and the LibriSpeech split on which methods may be fitted."""

from abc import ABC, abstractmethod
from dataclasses import field
from pathlib import Path
from typing import ClassVar

from statevc.io.settings import settings
from statevc_bench.corpora.pairs import Pair
from statevc_bench.corpora.splits import Split


@settings
class Corpus(ABC):
    root: Path | None = field(default=None, kw_only=True)  # holds LibriSpeech's splits
    fit_split: str = field(default="dev-clean", kw_only=True)

    has_held_out_speech: ClassVar[bool] = True  # of each target, beyond the reference

    @property
    @abstractmethod
    def title(self) -> str:
        """How tables name the corpus."""

    @abstractmethod
    def pairs(self, seed: int, cache_dir: Path) -> list[Pair]:
        """Return all pairs, in the order of which `pairs.limit` takes the start."""

    @property
    def is_english(self) -> bool:
        """Whether that is known without listening."""
        return False

    def splits(self, cache_dir: Path) -> list[Split]:
        """The splits that `pairs` reads, and that must be downloaded if they aren't there."""
        return []

    def fitting_split(self, cache_dir: Path) -> Split:
        """Speech from outside the pairs, for a method that is fitted on first use."""
        if self.root and (self.root.expanduser() / self.fit_split).is_dir():
            return Split(self.root.expanduser(), self.fit_split)
        return Split.downloadable(cache_dir, self.fit_split)
