"""The interface between a backbone and the code that converts with it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

    from statevc.compute.runtime import Model
    from statevc.io.audio import Wave

# An encoded utterance: "features" [T, D], which methods see, and whatever else the vocoder needs.
Encoded = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Conversion:
    """What a vocoder gets for one clip."""

    features: Tensor  # [Ts, D], converted
    source: Encoded
    reference: Encoded
    strength: float  # λ


class Backbone(Protocol):
    @property
    def encoder(self) -> Model[Wave, Encoded]: ...

    @property
    def vocoder(self) -> Model[Conversion, Wave]: ...
