"""What all feature methods share: checked inputs, the variance order and the blend by λ."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import field, fields
from functools import cached_property
from inspect import get_annotations
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from statevc.io.errors import UserError
from statevc.io.settings import Fraction, settings

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from numpy.typing import NDArray
    from torch import Tensor

T = TypeVar("T")


def _finite(frames: Tensor) -> bool:
    """In one pass, which is several times faster than `isfinite`; a NaN reaches both extremes."""
    return not frames.numel() or all(math.isfinite(extreme) for extreme in frames.aminmax())


class FramePair:
    """Source [Ts, D] and reference [Tr, D] features, and the work that methods share on them."""

    def __init__(self, source: Tensor, reference: Tensor) -> None:
        for name, frames in (("source", source), ("reference", reference)):
            if frames.ndim != 2 or frames.shape[1] == 0:
                raise UserError(f"{name} features must be [frames, D], not {list(frames.shape)}")
            if not _finite(frames.float()):
                raise UserError(f"{name} features hold non-finite values (NaN or infinity)")
        if source.shape[1] != reference.shape[1]:
            raise UserError(
                f"source features have {source.shape[1]} dimensions, "
                f"but reference features have {reference.shape[1]}"
            )
        self.source = source.detach().float()
        self.reference = reference.detach().float()
        self._shared: dict[Hashable, Any] = {}

    @cached_property
    def variance_order(self) -> Tensor:
        """Columns [D] by falling standard deviation over the source; lower index first on ties."""
        source = self.source.double()
        spread = (source - source.mean(0)).square_().sum(0)
        return spread.sort(descending=True, stable=True).indices

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, which runs once for each key on this pair."""
        if key not in self._shared:
            self._shared[key] = compute()
        value: T = self._shared[key]
        return value


@settings
class FeatureMethod(ABC):
    """A map from source and reference features to converted features, on the tensors' device."""

    strength: Fraction = field(default=1.0, kw_only=True)  # λ

    min_source_frames: ClassVar[int] = 1
    min_reference_frames: ClassVar[int] = 1

    def __post_init__(self) -> None:
        """Refuse a subclass's new default that dataclasses would ignore without a word."""
        names = {setting.name for setting in fields(self)}
        for cls in type(self).__mro__:
            declared = get_annotations(cls) if "__dataclass_fields__" in vars(cls) else {}
            for name in names & vars(cls).keys() - declared.keys():
                raise TypeError(
                    f"{cls.__name__}.{name}: to change a default, put @statevc.settings "
                    "on the class and give the setting's type"
                )

    @abstractmethod
    def convert(self, pair: FramePair) -> Tensor:
        """Return the conversion [Ts, D] at full strength."""

    def start(self, pair: FramePair, pool: Executor) -> None:  # noqa: B027
        """Hand to other processes the CPU work that `convert` will need on this pair, if any."""

    @property
    def effective_strength(self) -> float:
        """How far the voice moves: 0 when the output is the source, whatever the reference."""
        return self.strength

    def __call__(self, source: Tensor | NDArray[Any], reference: Tensor | NDArray[Any]) -> Tensor:
        """Convert source [Ts, D] towards reference [Tr, D]; the result is float32 [Ts, D]."""
        import torch

        frames = torch.as_tensor(source)
        return self.apply(FramePair(frames, torch.as_tensor(reference, device=frames.device)))

    def apply(self, pair: FramePair) -> Tensor:
        """Like a call, but shares fits with the other methods that are applied to `pair`."""
        for name, frames, least in (
            ("source", pair.source, self.min_source_frames),
            ("reference", pair.reference, self.min_reference_frames),
        ):
            if len(frames) < least:
                raise UserError(
                    f"too few {name} frames: {type(self).__name__} needs at least {least}, "
                    f"got {len(frames)}"
                )
        if self.effective_strength == 0:
            return pair.source.clone()
        # Eq. (6), for every method: H' = H + λ (f(H) − H).
        converted = pair.source.lerp(self.convert(pair).float(), self.strength)
        if not _finite(converted):
            raise UserError(f"{type(self).__name__} gave non-finite features")
        return converted
