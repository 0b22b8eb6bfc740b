"""The paper's backbone: WavLM-Large layer 6 and kNN-VC's prematched HiFi-GAN."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from statevc.backbones.base import Conversion, Encoded
from statevc.compute.runtime import Arithmetic, Model, Runtime
from statevc.io.audio import Wave
from statevc.io.settings import settings
from statevc.weights.download import Release
from statevc.weights.locate import PAPER_STACK_HINT, Weights

_KNN_VC = "https://github.com/bshall/knn-vc/releases/download/v0.1"
WAVLM = Weights(
    Release(
        "WavLM-Large.pt",
        f"{_KNN_VC}/WavLM-Large.pt",
        "6fb4b3c3e6aa567f0a997b30855859cb81528ee8078802af439f7b2da0bf100f",
        PAPER_STACK_HINT,
    ),
    alternatives=(
        Release(
            "wavlm-large/pytorch_model.bin",
            "https://huggingface.co/microsoft/wavlm-large/resolve/"
            "c1423ed94bb01d80a3f5ce5bc39f6026a0f4828c/pytorch_model.bin",
            "fdee460e529396ddb2f8c8e8ce0ad74cfb747b726bc6f612e666c7c1e1963c9d",
        ),
    ),
)
HIFIGAN = Weights(
    Release(
        "prematch_g_02500000.pt",
        f"{_KNN_VC}/prematch_g_02500000.pt",
        "f924c7632c6eaf99004386d62293e124419e33582573552a6ae976eb88ed2dd5",
        PAPER_STACK_HINT,
    )
)


@dataclass(frozen=True)
class WavLMEncoder(Model[Wave, Encoded]):
    """The output of one block of WavLM-Large; after block 24, with the final LayerNorm."""

    layer: int
    weights = (WAVLM,)

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[Encoded]]:
        from statevc.backbones.wavlm import WavLM

        network = WavLM(WAVLM.path(runtime.models_dir), self.layer, runtime.device)
        return lambda waves: [{"features": f.numpy()} for f in network.encode(waves)]


@dataclass(frozen=True)
class PrematchedHifiGan(Model[Conversion, Wave]):
    weights = (HIFIGAN,)

    def arithmetic(self, runtime: Runtime) -> Arithmetic:
        return runtime.vocoder_arithmetic

    def load(self, runtime: Runtime) -> Callable[[Sequence[Conversion]], list[Wave]]:
        from statevc.backbones.hifigan import HifiGan
        from statevc.weights.checkpoint import expecting, read_checkpoint

        path = HIFIGAN.path(runtime.models_dir)
        with expecting(path, "kNN-VC's HiFi-GAN"):
            network = HifiGan(read_checkpoint(path)["generator"], runtime)
        return lambda conversions: network.vocode([c.features for c in conversions])


@settings
class WavLMHifiGan:
    @property
    def encoder(self) -> WavLMEncoder:
        return WavLMEncoder(layer=6)

    @property
    def vocoder(self) -> PrematchedHifiGan:
        return PrematchedHifiGan()
