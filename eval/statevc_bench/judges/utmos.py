"""Predicted MOS, from UTMOS22's strong learner (Saeki et al., 2022). No listener is involved."""

from collections.abc import Callable, Sequence

from statevc.compute.runtime import Model, Runtime
from statevc.io.audio import Wave
from statevc.io.settings import settings
from statevc.weights.download import Release
from statevc.weights.locate import Weights

UTMOS = Weights(
    Release(
        "utmos22_strong_step7459_v1.pt",
        "https://github.com/tarepan/SpeechMOS/releases/download/v1.0.0/"
        "utmos22_strong_step7459_v1.pt",
        "38aa51ab79e2a4e09a1449758a4b37e9cbb2e8235a49662a732d33a9ba1e9bff",
    )
)


@settings
class Utmos(Model[Wave, float]):
    weights = (UTMOS,)

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[float]]:
        from statevc_bench.judges.utmos_network import UtmosNetwork

        network = UtmosNetwork(UTMOS.path(runtime.models_dir), runtime.device)
        return lambda waves: [2 * float(own.mean()) + 3 for own in network.rate_frames(waves)]
