"""The paper's speaker judge: SpeechBrain's VoxCeleb x-vector.

The network is assembled here from SpeechBrain's modules, because loading the released YAML
can run code.
"""

from collections.abc import Callable, Sequence

from statevc.backbones.base import Encoded
from statevc.compute.parallel import one_thread_each
from statevc.compute.runtime import Model, Runtime, use_full_fp32
from statevc.io.audio import Wave
from statevc.io.settings import settings
from statevc.weights.download import Release
from statevc.weights.locate import PAPER_STACK_HINT, Weights

XVECTOR = Weights(
    Release(
        "spkrec-xvect-voxceleb/embedding_model.ckpt",
        "https://huggingface.co/speechbrain/spkrec-xvect-voxceleb/resolve/"
        "56895a2df401be4150a159f3a1c653f00051d477/embedding_model.ckpt",
        "9d96cafa0ede1a84799b67dc9b5645f31f5b7d094e7e4775e5d5c12547883a93",
        PAPER_STACK_HINT,
    )
)
BANDS = 24
# SpeechBrain's pooling adds random noise of 1e-5 to 9e-5 to the mean, even in evaluation.
MEAN_OF_NOISE = 5e-5


@settings
class XVector(Model[Wave, Encoded]):
    weights = (XVECTOR,)

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[Encoded]]:
        import torch
        from speechbrain.lobes.features import Fbank
        from speechbrain.lobes.models.Xvector import Xvector

        from statevc.weights.checkpoint import expecting, fill, read_checkpoint

        use_full_fp32()  # importing SpeechBrain turns TF32 on
        path, device = XVECTOR.path(runtime.models_dir), runtime.device
        fbank, network = Fbank(n_mels=BANDS).to(device).eval(), Xvector(in_channels=BANDS)
        with expecting(path, "x-vector"):
            fill(network, read_checkpoint(path))
        *frame_layers, pooling, projection = network.to(device).blocks

        @torch.inference_mode()
        def embed(wave: Wave) -> Encoded:
            x = fbank(torch.tensor(wave, device=device)[None])  # [1, frames, bands]
            x = x - x.mean(1, keepdim=True)
            for layer in frame_layers:
                x = layer(x)
            statistics = torch.cat([x.mean(1) + MEAN_OF_NOISE, x.std(1) + pooling.eps], dim=1)
            return {"embedding": projection(statistics)[0].cpu().numpy()}

        # One clip at a time: padding changes an embedding by 7%, even with the lengths given.
        return lambda waves: one_thread_each(embed, waves, len, device.type == "cuda")
