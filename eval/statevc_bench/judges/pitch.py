"""A judge that tracks pitch: WORLD's DIO, refined by StoneMask, every 10 ms."""

from collections.abc import Callable, Sequence

import numpy as np
import pyworld

from statevc.backbones.base import Encoded
from statevc.compute.parallel import side_by_side
from statevc.compute.runtime import Model, Runtime
from statevc.io.audio import RATE, Wave
from statevc.io.settings import settings

FRAME_MS = 10


@settings
class Pitch(Model[Wave, Encoded]):
    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[Encoded]]:
        return lambda waves: side_by_side(_track, waves, len)


def _track(wave: Wave) -> Encoded:
    x = wave.astype(np.float64)
    rough, times = pyworld.dio(x, RATE, frame_period=FRAME_MS)
    return {"f0": pyworld.stonemask(x, rough, times, RATE).astype(np.float32)}  # 0 is unvoiced
