"""Systems that convert nothing. They show what a score means on these judges."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from statevc.features import FeatureMethod, FramePair
from statevc.io.settings import settings
from statevc_bench.corpora.pairs import Pair, Utterance

if TYPE_CHECKING:
    from torch import Tensor


class Existing(ABC):
    """A system whose audio is already in a file."""

    @abstractmethod
    def file(self, pair: Pair) -> Path: ...

    def spoken(self, pair: Pair) -> Utterance:
        """The utterance whose words that audio should say."""
        return pair.source

    def check(self, pairs: list[Pair]) -> None:  # noqa: B027
        """Raise a UserError if it is plain beforehand that the run would be incomplete."""


@settings
class Source(Existing):
    """The source as every system is given it."""

    def file(self, pair: Pair) -> Path:
        return pair.source.path


@settings
class Target(Existing):
    """Real speech of the target speaker, with its own transcript."""

    def file(self, pair: Pair) -> Path:
        return pair.real_target.path

    def spoken(self, pair: Pair) -> Utterance:
        return pair.real_target


@settings
class Resynthesis:
    """The encoder and the vocoder, with nothing between them."""


@settings
class Unchanged(FeatureMethod):
    """What runs for `Resynthesis`, and for any method at a strength of 0."""

    def convert(self, pair: FramePair) -> Tensor:
        return pair.source
