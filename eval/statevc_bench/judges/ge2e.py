"""The embedded stack's speaker judge: GE2E, with the weights in Resemblyzer's own package."""

from collections.abc import Callable, Sequence

import numpy as np

from statevc.backbones.base import Encoded
from statevc.compute.runtime import Model, Runtime
from statevc.io.audio import Wave
from statevc.io.settings import settings
from statevc.weights.download import Release
from statevc_bench.judges.packaged import Packaged

RMS = 10 ** (-30 / 20)  # the network hears raw power, so every clip is scaled to this level


GE2E = Packaged(
    Release(
        "resemblyzer/pretrained.pt",
        "https://github.com/resemble-ai/Resemblyzer/raw/master/resemblyzer/pretrained.pt",
        "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e",
    ),
    # Only its file is read. The extra `embedded` also compiles its stale requirements.
    install="pip install --no-deps resemblyzer==0.1.4",
)


@settings
class Ge2e(Model[Wave, Encoded]):
    weights = (GE2E,)

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[Encoded]]:
        from statevc_baselines.freevc.speaker import Ge2eEncoder

        encoder = Ge2eEncoder(GE2E.path(runtime.models_dir), runtime.device)
        return lambda waves: [{"embedding": own} for own in encoder.embed([*map(_levelled, waves)])]


def _levelled(wave: Wave) -> Wave:
    level = float(np.sqrt(np.square(wave, dtype=np.float64).mean()))
    return wave * np.float32(RMS / level) if level else wave
