"""SIM-o's speaker encoder: UniSpeech's fine-tuned WavLM-Large, with an ECAPA-TDNN on top."""

from collections.abc import Callable, Sequence

from statevc.backbones.base import Encoded
from statevc.compute.runtime import Model, Runtime
from statevc.io.audio import Wave
from statevc.io.settings import settings
from statevc.weights.download import Release
from statevc.weights.locate import Weights

SIMO = Weights(
    Release(
        "wavlm_large_finetune.pth",
        # Its authors publish it on Google Drive, which programs can't fetch from. This is a copy.
        "https://huggingface.co/bezzam/wavlm_large_finetune_seed_tts_eval/resolve/"
        "f127f699a44abb1c6e05f03522bd1b8c48be3184/wavlm_large_finetune.pth",
        "51f07e3b94d9e0262a6a675ef5a087be3dd09e8c62e9d886827f44f82fe7f94b",
        "SIM-o's wavlm_large_finetune.pth is also linked from seed-tts-eval's README.",
    )
)


@settings
class SimO(Model[Wave, Encoded]):
    weights = (SIMO,)

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[Encoded]]:
        from statevc_bench.judges.simo_network import SimoNetwork

        network = SimoNetwork(SIMO.path(runtime.models_dir), runtime.device)
        return lambda waves: [{"embedding": own.numpy()} for own in network.embed(waves)]
