"""SIM-o's network. The attributes of its ECAPA-TDNN have the names that the checkpoint uses."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from statevc.backbones.wavlm import BLOCKS, WavLM
from statevc.compute.batching import batches
from statevc.compute.padding import padded
from statevc.compute.parallel import side_by_side
from statevc.io.audio import RATE, Wave
from statevc.weights.checkpoint import expecting, fill, read_checkpoint

CHANNELS, GROUPS, BOTTLENECK = 512, 8, 128
WAVLM_PREFIX = "feature_extract.model."
HELD_SAMPLES = 600 * RATE  # of the clips whose features wait for the ECAPA-TDNN


class _Unit(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv1d(inputs, CHANNELS, width, padding=width // 2)
        self.bn = nn.BatchNorm1d(CHANNELS)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.bn(self.conv(x).relu())
        return y


class _Res2(nn.Module):
    """Each group of channels also hears the output of the one before. The last passes unchanged."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        size, count = CHANNELS // GROUPS, GROUPS - 1
        self.convs = nn.ModuleList(
            nn.Conv1d(size, size, 3, padding=dilation, dilation=dilation) for _ in range(count)
        )
        self.bns = nn.ModuleList(nn.BatchNorm1d(size) for _ in range(count))

    def forward(self, x: Tensor) -> Tensor:
        *groups, last = x.chunk(GROUPS, dim=1)
        outputs: list[Tensor] = []
        for group, conv, norm in zip(groups, self.convs, self.bns, strict=True):
            outputs.append(norm(conv(group + outputs[-1] if outputs else group).relu()))
        return torch.cat([*outputs, last], dim=1)


class _Gate(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear1 = nn.Linear(CHANNELS, BOTTLENECK)
        self.linear2 = nn.Linear(BOTTLENECK, CHANNELS)

    def forward(self, x: Tensor) -> Tensor:
        gate: Tensor = self.linear2(self.linear1(x.mean(2)).relu()).sigmoid()
        return x * gate[..., None]


class _Layer(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.Conv1dReluBn1, self.Conv1dReluBn2 = _Unit(CHANNELS, 1), _Unit(CHANNELS, 1)
        self.Res2Conv1dReluBn, self.SE_Connect = _Res2(dilation), _Gate()

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.Conv1dReluBn2(self.Res2Conv1dReluBn(self.Conv1dReluBn1(x)))
        return x + self.SE_Connect.forward(y)


class _Pooling(nn.Module):
    """Each channel's mean and deviation over time, with weights that attention gives."""

    def __init__(self) -> None:
        super().__init__()
        self.linear1 = nn.Conv1d(3 * CHANNELS, BOTTLENECK, 1)
        self.linear2 = nn.Conv1d(BOTTLENECK, 3 * CHANNELS, 1)

    def forward(self, h: Tensor) -> Tensor:
        weights = self.linear2(self.linear1(h).tanh()).softmax(2)
        mean = (weights * h).sum(2)
        variance = (weights * h.square()).sum(2) - mean.square()
        return torch.cat([mean, variance.clamp(min=1e-9).sqrt()], dim=1)


class Ecapa(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.feature_weight = nn.Parameter(torch.empty(BLOCKS + 1))
        self.layer1 = _Unit(1024, 5)
        self.layer2, self.layer3, self.layer4 = map(_Layer, (2, 3, 4))
        self.conv, self.pooling = nn.Conv1d(3 * CHANNELS, 3 * CHANNELS, 1), _Pooling()
        self.bn, self.linear = nn.BatchNorm1d(6 * CHANNELS), nn.Linear(6 * CHANNELS, 256)

    def forward(self, mixed: Tensor) -> Tensor:
        """One clip's frames [T, 1024] to its embedding [256]."""
        x = self.layer1(_standardised((mixed + 1e-6).T[None]))
        outputs = []
        for layer in (self.layer2, self.layer3, self.layer4):
            outputs.append(x := layer(x))
        pooled = self.pooling(self.conv(torch.cat(outputs, dim=1)).relu())
        embedding: Tensor = self.linear(self.bn(pooled))[0]
        return embedding


def load_ecapa(path: Path, device: torch.device) -> Ecapa:
    with torch.device("meta"):
        ecapa = Ecapa()
    with expecting(path, "SIM-o"):
        fill(ecapa, read_checkpoint(path)["model"])
    return ecapa.to(device)


def _standardised(x: Tensor) -> Tensor:
    """To a mean of 0 and a variance of 1 over time, the last axis."""
    return layer_norm(x, x.shape[-1:])


class _MixedStates(WavLM):
    """Its features are a weighted sum of each block's input and the normalised output."""

    def __init__(self, path: Path, shares: Tensor) -> None:
        super().__init__(path, BLOCKS, shares.device, WAVLM_PREFIX)
        self._shares = shares

    def _forward(self, waves: list[Tensor]) -> Tensor:
        batch, mask = padded(waves, self.device)
        output = self.model(batch, attention_mask=mask, output_hidden_states=True)
        # The last of `hidden_states` is normalised in some releases of transformers only.
        mixed: Tensor = output.last_hidden_state * self._shares[BLOCKS]
        for state, share in zip(output.hidden_states[:BLOCKS], self._shares[:BLOCKS], strict=True):
            mixed.addcmul_(state, share)
        return mixed


class SimoNetwork:
    def __init__(self, path: Path, device: torch.device) -> None:
        self._ecapa = load_ecapa(path, device)
        self._wavlm = _MixedStates(path, self._ecapa.feature_weight.softmax(0))

    @torch.inference_mode()
    def embed(self, waves: Sequence[Wave]) -> list[Tensor]:
        """Return each clip's embedding, on the CPU."""
        return [own for batch in batches(waves, len, HELD_SAMPLES) for own in self._embed(batch)]

    def _embed(self, waves: list[Wave]) -> Tensor:
        mixed = self._wavlm.encode([_standardised(torch.tensor(wave)).numpy() for wave in waves])
        # WavLM can mask padding, but the ECAPA-TDNN would hear it.
        if self._wavlm.device.type == "cuda":
            return torch.stack([self._ecapa(own) for own in mixed]).cpu()
        return torch.stack(side_by_side(self._ecapa, mixed, len))
