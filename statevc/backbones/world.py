"""The embedded backbone: WORLD analysis and synthesis (Morise, Yokomori and Ozawa, 2016).

It needs no weights. Methods see the coded spectral envelope without its coefficient 0. Energy
and aperiodicity stay the source's, and log-F0 moves by λ to the reference's mean and spread.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pyworld
from numpy.typing import NDArray
from pydantic import Field

from statevc.backbones.base import Conversion, Encoded
from statevc.compute.batching import pieces
from statevc.compute.parallel import side_by_side
from statevc.compute.runtime import Model, Runtime
from statevc.io.audio import RATE, Wave
from statevc.io.settings import Count, settings

FFT_SIZE = 1024
PIECE_SECONDS = 40  # Harvest's memory grows faster than the length, so longer clips go in pieces
CONTEXT_SECONDS = 1
F0_RANGE = (50.0, 800.0)  # Hz
MIN_VOICED_FRAMES = 5  # with fewer on either side there are no pitch statistics to move between


@dataclass(frozen=True)
class WorldAnalysis(Model[Wave, Encoded]):
    frame_ms: int
    coefficients: int

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[Encoded]]:
        return lambda waves: side_by_side(self._analyse, waves, len)

    def _analyse(self, wave: Wave) -> Encoded:
        hop, per_second = RATE * self.frame_ms // 1000, 1000 // self.frame_ms
        cut = pieces(len(wave) // hop + 1, PIECE_SECONDS * per_second, CONTEXT_SECONDS * per_second)
        parts = []
        for read, keep in cut:
            x = wave[read.start * hop : read.stop * hop].astype(np.float64)
            f0, times = pyworld.harvest(x, RATE, frame_period=self.frame_ms)
            envelope = pyworld.cheaptrick(x, f0, times, RATE, fft_size=FFT_SIZE)
            aperiodicity = pyworld.d4c(x, f0, times, RATE, fft_size=FFT_SIZE)
            parts.append(
                (
                    f0[keep],
                    pyworld.code_spectral_envelope(envelope, RATE, self.coefficients)[keep],
                    pyworld.code_aperiodicity(aperiodicity, RATE)[keep],
                )
            )
        f0, coded, aperiodicity = (np.concatenate(each) for each in zip(*parts, strict=True))
        return {
            "features": coded[:, 1:].astype(np.float32),
            "energy": coded[:, :1].copy(),
            "f0": f0,
            "aperiodicity": aperiodicity,
            "samples": np.array([len(wave)]),
        }


@dataclass(frozen=True)
class WorldSynthesis(Model[Conversion, Wave]):
    frame_ms: int

    def load(self, runtime: Runtime) -> Callable[[Sequence[Conversion]], list[Wave]]:
        return lambda batch: side_by_side(self._synthesise, batch, lambda c: len(c.features))

    def _synthesise(self, conversion: Conversion) -> Wave:
        source = conversion.source
        coded = np.ascontiguousarray(
            np.hstack([source["energy"], conversion.features.cpu().numpy()])
        )
        wave: NDArray[np.float64] = pyworld.synthesize(
            move_pitch(source["f0"], conversion.reference["f0"], conversion.strength),
            pyworld.decode_spectral_envelope(coded, RATE, FFT_SIZE),
            pyworld.decode_aperiodicity(source["aperiodicity"], RATE, FFT_SIZE),
            RATE,
            self.frame_ms,
        )
        return wave[: source["samples"][0]].astype(np.float32)


def move_pitch(
    source: NDArray[np.float64], reference: NDArray[np.float64], strength: float
) -> NDArray[np.float64]:
    """Move voiced log-F0 by `strength` towards the reference's mean and spread; 0 is unvoiced."""
    own, target = np.log(source[source > 0]), np.log(reference[reference > 0])
    if strength == 0 or min(len(own), len(target)) < MIN_VOICED_FRAMES:
        return source
    moved = (own - own.mean()) / max(float(own.std()), 1e-2) * target.std() + target.mean()
    f0 = source.copy()
    f0[source > 0] = np.exp(own + strength * (moved - own)).clip(*F0_RANGE)
    return f0


@settings
class World:
    frame_ms: Literal[5, 10, 20] = 10
    coefficients: Annotated[Count, Field(ge=3, le=256)] = 24

    @property
    def encoder(self) -> WorldAnalysis:
        return WorldAnalysis(self.frame_ms, self.coefficients)

    @property
    def vocoder(self) -> WorldSynthesis:
        return WorldSynthesis(self.frame_ms)
