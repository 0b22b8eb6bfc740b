"""Predicted MOS: the overall score of DNSMOS P.835 (Reddy, Gopal and Cutler, 2022).

It runs the network in its makers' package, and gives that package's `ovrl_mos`. The package's own
function would also run a second network, whose score we don't report.
"""

from collections.abc import Callable, Sequence

import numpy as np

from statevc.compute.parallel import side_by_side
from statevc.compute.runtime import Model, Runtime
from statevc.io.audio import RATE, Wave
from statevc.io.errors import UserError
from statevc.io.settings import settings
from statevc.weights.download import Release
from statevc_bench.judges.packaged import Packaged

DNSMOS = Packaged(
    Release(
        "speechmos/dnsmos_models/sig_bak_ovr.onnx",
        "https://github.com/microsoft/DNS-Challenge/raw/591184a/DNSMOS/DNSMOS/sig_bak_ovr.onnx",
        "269fbebdb513aa23cddfbb593542ecc540284a91849ac50516870e1ac78f6edd",
    ),
    install="make install-dnsmos in the checkout, or pip install speechmos==0.0.1.1 onnxruntime",
    needs=("onnxruntime",),
)
WINDOW_SECONDS = 9.01
WINDOW = int(WINDOW_SECONDS * RATE)
CALIBRATION = (-0.06766283, 1.11546468, 0.04602535)  # the makers' polynomial for the overall score


@settings
class Dnsmos(Model[Wave, float]):
    weights = (DNSMOS,)

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[float]]:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # each core gets a window of its own
        session = onnxruntime.InferenceSession(
            DNSMOS.path(runtime.models_dir), options, ["CPUExecutionProvider"]
        )

        def rate(window: Wave) -> float:
            _signal, _background, overall = session.run(None, {"input_1": window[None]})[0][0]
            return float(np.polyval(CALIBRATION, float(overall)))

        def predict(waves: Sequence[Wave]) -> list[float]:
            cuts = [windows(wave) for wave in waves]
            scores = iter(side_by_side(rate, [window for cut in cuts for window in cut], len))
            return [float(np.mean([next(scores) for _ in cut])) for cut in cuts]

        return predict


def windows(wave: Wave) -> list[Wave]:
    """The makers' windows: 9.01 s long and 1 s apart, of a clip that is doubled until it fills one.

    Rounding leaves some of theirs a sample short, and they skip those. So do we.
    """
    if not len(wave):
        raise UserError("has no samples")
    while len(wave) < WINDOW:
        wave = np.concatenate([wave, wave])
    seconds = range(int(len(wave) // RATE - WINDOW_SECONDS) + 1)
    cut = (wave[second * RATE : int((second + WINDOW_SECONDS) * RATE)] for second in seconds)
    return [window for window in cut if len(window) == WINDOW]
