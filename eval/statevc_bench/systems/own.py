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
from statevc_bench.systems.loading import Recipe, call

if TYPE_CHECKING:
    from torch import Tensor

RATES = range(8_000, 192_001)


def _array(value: Any) -> Any:
    return value.detach().cpu().numpy() if hasattr(value, "detach") else np.asarray(value)


@settings
class OwnFeatureMethod(FeatureMethod):
    recipe: Recipe
    blends_itself: bool  # whether the class takes `strength`

    def apply(self, pair: FramePair) -> Tensor:
        return self.convert(pair) if self.blends_itself else FeatureMethod.apply(self, pair)

    def convert(self, pair: FramePair) -> Tensor:
        import torch

        seed = zlib.crc32(
            _array(torch.cat([pair.source[0], pair.reference[0], pair.reference[-1]]))
        )
        # Copies, because other systems go on to use the same frames.
        result = call(self.recipe, "__call__", seed, pair.source.clone(), pair.reference.clone())
        wanted = list(pair.source.shape)
        if not isinstance(result, torch.Tensor | np.ndarray) or list(result.shape) != wanted:
            got = list(result.shape) if hasattr(result, "shape") else type(result).__name__
            raise UserError(f"{self.recipe.name} returned {got}; the source's shape is {wanted}")
        frames = torch.as_tensor(result).detach().to(pair.source)
        if not frames.isfinite().all():
            raise UserError(f"{self.recipe.name} returned non-finite features")
        return frames


@dataclass(frozen=True)
class _Samples(Model[Wave, Encoded]):
    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[Encoded]]:
        return lambda waves: [{"wave": wave} for wave in waves]


@settings
class OwnWaveformMethod(WaveformMethod):
    recipe: Recipe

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
        result, name = call(self.recipe, "convert_audio", pair.seed, *waves), self.recipe.name
        # The rate is not optional: 24 kHz audio taken for 16 kHz would get plausible scores.
        if not (isinstance(result, tuple) and len(result) == 2):
            raise UserError(f"{name}.convert_audio should return (samples, rate)")
        samples, rate = _array(result[0]).squeeze(), result[1]
        if np.ndim(rate) or rate not in RATES:
            raise UserError(
                f"{name} returned the rate {str(rate)[:20]}; it should be 8000 to 192000"
            )
        if samples.ndim != 1 or samples.dtype.kind != "f":
            shape = f"{samples.dtype} of shape {list(samples.shape)}"
            raise UserError(f"{name} returned {shape}; it should be mono float samples within ±1")
        if not np.isfinite(samples).all():
            raise UserError(f"{name} returned non-finite samples")
        if not audio.MIN_SECONDS <= (seconds := len(samples) / rate) <= audio.MAX_SECONDS:
            limits = f"{audio.MIN_SECONDS} to {audio.MAX_SECONDS} s"
            raise UserError(f"{name} returned {seconds:.3f} s of audio; the limits are {limits}")
        if (peak := np.abs(samples).max()) > audio.MAX_PEAK:
            raise UserError(f"{name} returned samples up to {peak:.0f}; full scale is ±1")
        return audio.resample(samples.astype(np.float32), int(rate))
