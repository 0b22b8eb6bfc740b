"""Predicted MOS, from Distill-MOS (Stahl and Gamper, arXiv:2502.05356). No listener is involved."""

from collections.abc import Callable, Sequence

from statevc.compute.batching import pieces
from statevc.compute.parallel import side_by_side
from statevc.compute.runtime import Model, Runtime
from statevc.io.audio import RATE, Wave
from statevc.io.settings import settings
from statevc.weights.download import Release
from statevc_bench.judges.packaged import Packaged

DISTILL_MOS = Packaged(
    Release(
        "distillmos/weights/distill_mos_v7.pt",
        "https://github.com/microsoft/Distill-MOS/raw/main/distillmos/weights/distill_mos_v7.pt",
        "b18b3ac60227267cfb91e5d00ce22cc7b73716fd92f269484da1446e27031a40",
    ),
    install="make install-mos in the checkout, or pip install distillmos",
)
PIECE = 40 * RATE  # it holds a window for every second of a clip at once


@settings
class DistillMos(Model[Wave, float]):
    weights = (DISTILL_MOS,)

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[float]]:
        import distillmos
        import torch

        from statevc.weights.checkpoint import read_checkpoint

        network = distillmos.ConvTransformerSQAModel(load_weights=False)
        network.load_state_dict(read_checkpoint(DISTILL_MOS.path(runtime.models_dir))["model"])
        network.to(runtime.device, memory_format=torch.channels_last).eval()

        def predict(wave: Wave) -> float:
            x = torch.tensor(wave, device=runtime.device)[None]
            scores = [float(network(x[:, read])) for read, _ in pieces(len(wave), PIECE, 0)]
            return sum(scores) / len(scores)

        return lambda waves: side_by_side(predict, waves, len)
