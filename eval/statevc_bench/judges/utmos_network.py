"""UTMOS's network: wav2vec 2.0 base and an LSTM, which rate each frame."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import Wav2Vec2Config, Wav2Vec2Model

from statevc.backbones.wavlm import FAIRSEQ_TO_TRANSFORMERS, GPU_BATCH_SAMPLES
from statevc.compute.batching import pieces
from statevc.compute.layers import use_dense
from statevc.compute.parallel import run_batches
from statevc.io.audio import RATE, Wave
from statevc.weights.checkpoint import WEIGHT_NORM, expecting, fill, read_checkpoint, renamed

PIECE = 40 * RATE  # a longer clip is heard in equal pieces, to bound the memory
_RENAMING = (
    (r"^wav2vec2\.", ""),
    (r"conv_layers\.0\.2\.", "conv_layers.0.layer_norm."),
    *FAIRSEQ_TO_TRANSFORMERS,
    *WEIGHT_NORM,
)


class _Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.domain_emb, self.judge_emb = (nn.Parameter(torch.empty(1, 128)) for _ in range(2))
        self.blstm = nn.LSTM(1024, 512, batch_first=True, bidirectional=True)
        self.projection = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1))

    def forward(self, features: Tensor) -> Tensor:
        """[B, T, 768] to [B, T]."""
        listener = torch.cat([self.domain_emb, self.judge_emb], dim=1)
        x = torch.cat([features, listener.expand(*features.shape[:2], -1)], dim=2)
        frames: Tensor = self.projection(self.blstm(x)[0])[..., 0]
        return frames


def load_utmos(path: Path, device: torch.device) -> tuple[nn.Module, nn.Module]:
    """Return wav2vec 2.0, and the head that rates its frames."""
    with torch.device("meta"):
        encoder, head = Wav2Vec2Model(Wav2Vec2Config(mask_time_prob=0.0)), _Head()
    with expecting(path, "UTMOS"):
        tensors = read_checkpoint(path)
        fill(head, tensors)
        fill(encoder, renamed(tensors, _RENAMING))
    nn.Module.to(encoder, device)
    nn.utils.parametrize.remove_parametrizations(encoder.encoder.pos_conv_embed.conv, "weight")
    return encoder, head.to(device)


class UtmosNetwork:
    def __init__(self, path: Path, device: torch.device) -> None:
        self._encoder, self._head = load_utmos(path, device)
        use_dense(self._encoder)
        use_dense(self._head)
        self._device = device

    @torch.inference_mode()
    def rate_frames(self, waves: Sequence[Wave]) -> list[Tensor]:
        """Return each clip's ratings [frames], from about −1 to 1, on the CPU."""
        cuts = [[wave[read] for read, _ in pieces(len(wave), PIECE, 0)] for wave in waves]
        rated = iter(self._rate([part for cut in cuts for part in cut]))
        return [torch.cat([next(rated) for _ in cut]) for cut in cuts]

    def _rate(self, waves: list[Wave]) -> list[Tensor]:
        if self._device.type != "cuda":
            return run_batches(self._forward, waves, len, 0)
        # The first layer normalises over time, so only clips of one length can share a batch.
        by_length, rated = defaultdict(list), dict[int, Tensor]()
        for number, wave in enumerate(waves):
            by_length[len(wave)].append(number)
        for numbers in by_length.values():
            own = run_batches(self._forward, [waves[i] for i in numbers], len, GPU_BATCH_SAMPLES)
            rated.update(zip(numbers, own, strict=True))
        return [rated[number] for number in range(len(waves))]

    def _forward(self, waves: list[Wave]) -> Tensor:
        batch = torch.stack([torch.tensor(wave) for wave in waves]).to(self._device)
        frames: Tensor = self._head(self._encoder(batch).last_hidden_state)
        return frames.cpu()
