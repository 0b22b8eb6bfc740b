"""The interface between a backbone and the code that converts with it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from statevc.features import FeatureMethod, FramePair

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from statevc.compute.runtime import Model
    from statevc.io.audio import Wave

# An utterance's arrays: "features" [T, D], which methods see, and what else the vocoder needs.
Encoded = dict[str, Any]


@dataclass(frozen=True)
class Conversion:
    """What a vocoder gets for one clip."""

    features: Tensor  # [Ts, D], converted
    source: Encoded
    reference: Encoded
    strength: float  # λ


class EncodedPair:
    """A source and a reference, on a device. Methods that convert the same one share its fits."""

    def __init__(self, source: Encoded, reference: Encoded, device: torch.device) -> None:
        import torch

        self.sides = source, reference
        self.frames = FramePair(
            *(torch.as_tensor(e["features"], device=device) for e in self.sides)
        )

    def convert(self, method: FeatureMethod) -> Conversion:
        return Conversion(method.apply(self.frames), *self.sides, method.effective_strength)


class Backbone(Protocol):
    @property
    def encoder(self) -> Model[Wave, Encoded]: ...

    @property
    def vocoder(self) -> Model[Conversion, Wave]: ...
