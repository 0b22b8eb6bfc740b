"""FreeVC's prior, flow and decoder. The first two are VITS's, so transformers has their modules."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import VitsConfig
from transformers.models.vits.modeling_vits import VitsPosteriorEncoder, VitsResidualCouplingBlock

from statevc.backbones.hifigan import HifiGan
from statevc.compute.runtime import Runtime
from statevc.io.audio import Wave
from statevc.weights.checkpoint import WEIGHT_NORM, expecting, fill, read_checkpoint, renamed, under

Array = NDArray[np.float32]
LATENT = 192

_TO_TRANSFORMERS = (
    (r"\b(pre|post|proj)\.", r"conv_\1."),
    (r"\benc\.", "wavenet."),
    *WEIGHT_NORM,
    # The release counts the flip after each coupling layer as a layer.
    *((rf"^flows\.{2 * i}\.", f"flows.{i}.") for i in range(1, 4)),
)


class Synthesiser:
    def __init__(self, path: Path, runtime: Runtime) -> None:
        self.device = runtime.device
        with torch.device("meta"):
            self.prior = VitsPosteriorEncoder(VitsConfig(spectrogram_bins=1024))
            self.flow = VitsResidualCouplingBlock(VitsConfig(speaker_embedding_size=256))
        with expecting(path, "FreeVC"):
            tensors = read_checkpoint(path)["model"]
            fill(self.prior, renamed(under("enc_p.", tensors), _TO_TRANSFORMERS))
            fill(self.flow, renamed(under("flow.", tensors), _TO_TRANSFORMERS))
            self.decoder = HifiGan(under("dec.", tensors), runtime)
        self.prior.to(self.device)
        self.flow.to(self.device)

    @torch.inference_mode()
    def synthesise(
        self, contents: Sequence[Array], speakers: Sequence[Array], noises: Sequence[Array]
    ) -> list[Wave]:
        """Return 320 T samples for each content [T, 1024], speaker [256] and noise [192, T]."""
        voices = [torch.tensor(speaker, device=self.device) for speaker in speakers]
        # In some releases of transformers, TorchScript would compile a kernel for each new shape.
        with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            latents = [self._latent(*clip) for clip in zip(contents, voices, noises, strict=True)]
        return self.decoder.vocode(latents, voices)

    def _latent(self, content: Array, speaker: Tensor, noise: Array) -> Tensor:
        frames = speaker.new_tensor(content).T[None]
        mask = speaker.new_ones(1, 1, len(content))
        _, mean, log_std = self.prior(frames, mask)  # its own sample is not seeded
        sample = mean + speaker.new_tensor(noise) * log_std.exp()
        latent: Tensor = self.flow(sample, mask, speaker[None, :, None], reverse=True)
        return latent[0].T
