"""FreeVC and FreeVC-S as waveform methods, and their weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from statevc.backbones.base import Encoded
from statevc.backbones.paper import WavLMEncoder
from statevc.compute.runtime import Arithmetic, Model, Runtime
from statevc.io.audio import Wave
from statevc.io.settings import Whole, settings
from statevc.weights.download import Release
from statevc.weights.locate import Weights
from statevc_baselines.interfaces import Prepared, WaveformMethod

_SPACE = (
    "https://huggingface.co/spaces/OlaWod/FreeVC/resolve/f4edb1744332092e8fe6c840cc67d81d3d72a8f9"
)
_HINT = "To make the table without FreeVC, give 'skip=[freevc,freevc_s]'."


def _released(folder: str, name: str, sha256: str) -> Weights:
    return Weights(Release(name, f"{_SPACE}/{folder}/{name}", sha256, _HINT))


FREEVC = _released(
    "checkpoints", "freevc.pth", "e2cc2d047f63b80d1d6780e37611cec11a01d597560393b1fe6118158b3bd47f"
)
FREEVC_S = _released(
    "checkpoints",
    "freevc-s.pth",
    "470dbc952896db9f49859dd479b687273e19b8800f5455bf03d1dfc3f8e605fd",
)
SPEAKER = _released(
    "speaker_encoder/ckpt",
    "pretrained_bak_5805000.pt",
    "bc7ff82ef75becd495aab2ede3a8220da393a717f178ae9534df355a6173bbca",
)


@dataclass(frozen=True)
class PretrainedSpeaker(Model[Wave, Encoded]):
    """FreeVC's speaker embedding: a GE2E network, trained apart."""

    weights = (SPEAKER,)

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[Encoded]]:
        from statevc_baselines.freevc.speaker import Ge2eEncoder, trim

        encoder = Ge2eEncoder(SPEAKER.path(runtime.models_dir), runtime.device)
        return lambda waves: [{"speaker": own} for own in encoder.embed([*map(trim, waves)])]


@dataclass(frozen=True)
class JointSpeaker(Model[Wave, Encoded]):
    """FreeVC-S's speaker embedding, trained with the rest of the model."""

    weights = (FREEVC_S,)

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[Encoded]]:
        from statevc_baselines.freevc.speaker import JointEncoder, trim

        encoder = JointEncoder(FREEVC_S.path(runtime.models_dir), runtime.device)
        return lambda waves: [{"speaker": own} for own in encoder.embed([*map(trim, waves)])]


@settings
class FreeVC(WaveformMethod):
    seed: Whole = 0  # with the pair's own seed, decides the latent noise

    weights = (FREEVC,)

    def arithmetic(self, runtime: Runtime) -> Arithmetic:
        return runtime.vocoder_arithmetic

    @property
    def source_encoder(self) -> Model[Wave, Encoded]:
        return WavLMEncoder(layer=24)

    @property
    def reference_encoder(self) -> Model[Wave, Encoded]:
        return PretrainedSpeaker()

    def load(self, runtime: Runtime) -> Callable[[Sequence[Prepared]], list[Wave]]:
        import numpy as np

        from statevc_baselines.freevc.synthesiser import LATENT, Synthesiser

        network = Synthesiser(self.weights[0].path(runtime.models_dir), runtime)

        def convert(pairs: Sequence[Prepared]) -> list[Wave]:
            contents = [pair.source["features"] for pair in pairs]
            noises = [
                np.random.default_rng([self.seed, pair.seed]).standard_normal(
                    (LATENT, len(content)), np.float32
                )
                for pair, content in zip(pairs, contents, strict=True)
            ]
            return network.synthesise(contents, [p.reference["speaker"] for p in pairs], noises)

        return convert


@settings
class FreeVCS(FreeVC):
    weights = (FREEVC_S,)

    @property
    def reference_encoder(self) -> Model[Wave, Encoded]:
        return JointSpeaker()
