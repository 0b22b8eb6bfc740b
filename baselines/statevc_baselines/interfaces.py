"""The two kinds of method that need more than a pair's features."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from statevc.backbones.base import Encoded
from statevc.compute.runtime import Model
from statevc.features import FeatureMethod
from statevc.io.audio import Wave

if TYPE_CHECKING:
    from torch import Tensor


class CorpusFit(ABC):
    """Settings that give a feature method once they are fitted on other speakers."""

    strength: float

    @property
    def effective_strength(self) -> float:
        return self.strength

    @property
    @abstractmethod
    def fit_settings(self) -> dict[str, object]:
        """The settings that decide the fit. Methods that agree on them share it."""

    @abstractmethod
    def fit(self, speakers: Iterable["Tensor"], count: int) -> Encoded:
        """Fit on the features [frames, D] of `count` speakers, and return arrays to keep."""

    @abstractmethod
    def method(self, fitted: Encoded) -> FeatureMethod: ...


@dataclass(frozen=True)
class Prepared:
    """What a waveform method gets for one pair."""

    source: Encoded
    reference: Encoded
    seed: int  # from the two recordings' content, so it doesn't depend on order or batching


class WaveformMethod(Model[Prepared, Wave]):
    """A method that makes audio without the stack's backbone. Its encoders run once per clip."""

    @property
    @abstractmethod
    def source_encoder(self) -> Model[Wave, Encoded]: ...

    @property
    @abstractmethod
    def reference_encoder(self) -> Model[Wave, Encoded]: ...
