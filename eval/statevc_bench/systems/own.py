"""A user's class as a feature or waveform method, with what it returns checked."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from statevc.backbones.base import Encoded
from statevc.compute.runtime import Model, Runtime
from statevc.features import FeatureMethod, FramePair
from statevc.io import audio
from statevc.io.audio import Wave
from statevc.io.errors import UserError
from statevc.io.settings import settings
from statevc_baselines.interfaces import Prepared, WaveformMethod
from statevc_bench.systems.loading import Live, Recipe

if TYPE_CHECKING:
    from torch import Tensor


def live_method(name: str, instance: Any) -> OwnFeatureMethod | OwnWaveformMethod:
    if isinstance(instance, type):
        raise UserError(f"{name}: is a class; give an object of it, as {instance.__name__}()")
    if hasattr(instance, "convert_audio"):
        return OwnWaveformMethod(Live(name, instance))
    if not callable(instance):
        raise UserError(f"{name}: should be a method's name, a function, or have convert_audio")
    strength = instance.effective_strength if isinstance(instance, FeatureMethod) else 1.0
    return OwnFeatureMethod(Live(name, instance), blends_itself=True, strength=strength)


@settings
class OwnFeatureMethod(FeatureMethod):
    recipe: Recipe | Live
    blends_itself: bool  # whether the class takes `strength`

    def apply(self, pair: FramePair) -> Tensor:
        return self.convert(pair) if self.blends_itself else FeatureMethod.apply(self, pair)

    def convert(self, pair: FramePair) -> Tensor:
        import torch

        seed = zlib.crc32(
            torch.cat([pair.source[0], pair.reference[0], pair.reference[-1]])
            .cpu()
            .numpy()
            .tobytes()
        )
        # Copies, because other systems go on to use the same frames.
        result = self.recipe.call("__call__", seed, pair.source.clone(), pair.reference.clone())
        wanted = list(pair.source.shape)
        if not isinstance(result, torch.Tensor | np.ndarray) or list(result.shape) != wanted:
            got = list(result.shape) if hasattr(result, "shape") else type(result).__name__
            raise UserError(f"{self.recipe.name} returned {got}; the source's shape is {wanted}")
        frames = torch.as_tensor(result).detach().to(pair.source, copy=True)
        if not frames.isfinite().all():
            raise UserError(f"{self.recipe.name} returned non-finite features")
        return frames


@dataclass(frozen=True)
class _Samples(Model[Wave, Encoded]):
    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[Encoded]]:
        return lambda waves: [{"wave": wave} for wave in waves]


@settings
class OwnWaveformMethod(WaveformMethod):
    recipe: Recipe | Live

    @property
    def source_encoder(self) -> Model[Wave, Encoded]:
        return _Samples()

    @property
    def reference_encoder(self) -> Model[Wave, Encoded]:
        return _Samples()

    def load(self, runtime: Runtime) -> Callable[[Sequence[Prepared]], list[Wave]]:
        return lambda pairs: [self._convert(pair) for pair in pairs]

    def _convert(self, pair: Prepared) -> Wave:
        waves = (pair.source["wave"].copy(), pair.reference["wave"].copy())
        result, name = self.recipe.call("convert_audio", pair.seed, *waves), self.recipe.name
        if not isinstance(result, tuple):
            raise UserError(f"{name}.convert_audio should return (samples, rate)")
        return audio.load(result, f"{name}'s output", may_be_silent=True)
