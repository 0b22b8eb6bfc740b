"""A second recogniser: wav2vec 2.0 base, trained on LibriSpeech's 960 hours, with greedy CTC.

It has no language model, so unlike Whisper it neither repairs nor invents words.
"""

from collections.abc import Callable, Sequence

from statevc.compute.parallel import side_by_side
from statevc.compute.runtime import Model, Runtime
from statevc.io.audio import Wave
from statevc.io.settings import settings
from statevc.weights.download import Release
from statevc.weights.locate import Weights
from statevc_bench.judges.whisper import windows

WAV2VEC2 = Weights(
    Release(
        "wav2vec2-base-960h/model.safetensors",
        "https://huggingface.co/facebook/wav2vec2-base-960h/resolve/"
        "22aad52d435eb6dbaf354bdad9b0da84ce7d6156/model.safetensors",
        "8aa76ab2243c81747a1f832954586bc566090c83a0ac167df6f31f0fa917d74a",
    )
)
LETTERS = ("", "", "", "", *" ETAONIHSRDLUMWCFGYPBVK'XJQZ")  # blank and three unused marks first


@settings
class Wav2Vec2(Model[Wave, str]):
    weights = (WAV2VEC2,)

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[str]]:
        import torch
        from transformers import Wav2Vec2Config, Wav2Vec2ForCTC

        from statevc.compute.layers import use_dense
        from statevc.weights.checkpoint import (
            WEIGHT_NORM,
            expecting,
            fill,
            read_safetensors,
            renamed,
        )

        path = WAV2VEC2.path(runtime.models_dir)
        with torch.device("meta"):
            network = Wav2Vec2ForCTC(Wav2Vec2Config(mask_time_prob=0.0))
        with expecting(path, "wav2vec 2.0"):
            fill(network, renamed(read_safetensors(path), WEIGHT_NORM))
        torch.nn.Module.to(network, runtime.device)
        torch.nn.utils.parametrize.remove_parametrizations(
            network.wav2vec2.encoder.pos_conv_embed.conv, "weight"
        )
        use_dense(network)

        def transcribe(wave: Wave) -> str:
            words = []
            for window in windows(wave):
                x = torch.tensor(window, device=runtime.device)
                x = (x - x.mean()) / (x.var(correction=0) + 1e-7).sqrt()
                best = network(x[None]).logits[0].argmax(-1).unique_consecutive()
                words += "".join(LETTERS[i] for i in best.tolist()).split()
            return " ".join(words)

        # One clip at a time: its first layer normalises over time, so padding would change it.
        return lambda waves: side_by_side(transcribe, waves, len)
