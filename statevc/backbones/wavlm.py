"""WavLM-Large on transformers' modules, from Microsoft's checkpoint or the Hugging Face one."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import WavLMConfig, WavLMModel

from statevc.compute.batching import pieces
from statevc.compute.layers import Dense, use_dense
from statevc.compute.padding import padded
from statevc.compute.parallel import run_batches
from statevc.io.audio import RATE, Wave
from statevc.weights.checkpoint import WEIGHT_NORM, expecting, fill, read_checkpoint, renamed, under

HOP = 320  # samples per frame: 20 ms
WINDOW = 400  # samples that the convolutions turn into one frame
BLOCKS = 24
# Attention's memory grows with the square of the length, so longer clips go in pieces.
PIECE_FRAMES = 40 * RATE // HOP  # LibriSpeech's longest clip lasts 35 s
CONTEXT_FRAMES = 2 * RATE // HOP
CPU_TILE_FRAMES = 32
GPU_BATCH_SAMPLES = 120 * RATE

FAIRSEQ_TO_TRANSFORMERS = (
    (r"(conv_layers\.\d)\.0\.", r"\1.conv."),
    (r"(conv_layers\.\d)\.2\.1\.", r"\1.layer_norm."),
    (r"^layer_norm\.", "feature_projection.layer_norm."),
    (r"^post_extract_proj\.", "feature_projection.projection."),
    (r"pos_conv\.0\.", "pos_conv_embed.conv."),
    ("self_attn_layer_norm", "layer_norm"),
    ("self_attn", "attention"),
    ("grep_a", "gru_rel_pos_const"),
    ("grep_linear", "gru_rel_pos_linear"),
    ("relative_attention_bias", "rel_attn_embed"),
    ("fc1", "feed_forward.intermediate_dense"),
    ("fc2", "feed_forward.output_dense"),
)


def load_wavlm(path: Path, layers: int, device: torch.device, prefix: str = "") -> WavLMModel:
    """Return the first `layers` blocks; only all 24 come with the final LayerNorm.

    `prefix` starts WavLM's keys in the checkpoint of a larger network.
    """
    config = WavLMConfig(
        hidden_size=1024,
        num_hidden_layers=layers,
        num_attention_heads=16,
        intermediate_size=4096,
        feat_extract_norm="layer",
        do_stable_layer_norm=True,
        mask_time_prob=0.0,
    )
    with torch.device("meta"):
        model = WavLMModel(config)
    if layers < BLOCKS:
        model.encoder.add_module("layer_norm", nn.Identity())
    with expecting(path, "WavLM-Large"):
        tensors = read_checkpoint(path)
        if "model" in tensors:
            tensors = renamed(under(prefix, tensors["model"]), FAIRSEQ_TO_TRANSFORMERS)
        fill(model, renamed(tensors, WEIGHT_NORM))
    nn.Module.to(model, device)
    nn.utils.parametrize.remove_parametrizations(model.encoder.pos_conv_embed.conv, "weight")
    return model


class _Convolutions(nn.Module):
    """WavLM's first layers as matrix products over windows, with the channels kept last.

    A frame depends on its own 400 samples alone, so a CPU takes a few at a time, within its cache.
    """

    def __init__(self, layers: Iterable[Any]) -> None:
        super().__init__()
        self._layers = [(layer, Dense(layer.conv.weight.mT.flatten(1))) for layer in layers]

    def forward(self, waves: Tensor) -> Tensor:
        """[B, samples] to [B, 512, frames]."""
        frames = _frames(waves.shape[1])
        cut = pieces(frames, frames if waves.is_cuda else CPU_TILE_FRAMES, 0)
        return torch.cat([self._tile(waves[:, _samples(read)]) for read, _ in cut], dim=1).mT

    def _tile(self, x: Tensor) -> Tensor:
        for layer, product in self._layers:
            conv = layer.conv
            size, step = (n * conv.in_channels for n in (*conv.kernel_size, *conv.stride))
            windows = x.flatten(1).unfold(1, size, step).contiguous()
            x = nn.functional.gelu(layer.layer_norm(product(windows)))
        return x


def _frames(samples: int) -> int:
    return (samples - WINDOW) // HOP + 1


def _samples(frames: slice) -> slice:
    return slice(frames.start * HOP, (frames.stop - 1) * HOP + WINDOW)


class WavLM:
    """The waveform goes in as it is, unnormalised, as kNN-VC and FreeVC feed it."""

    def __init__(self, path: Path, layers: int, device: torch.device, prefix: str = "") -> None:
        self.model = load_wavlm(path, layers, device, prefix)
        convolutions = _Convolutions(self.model.feature_extractor.conv_layers)
        self.model.add_module("feature_extractor", convolutions)
        for block in self.model.encoder.layers:
            use_dense(block.get_submodule("feed_forward"))
        self.device = device
        self.batch_samples = GPU_BATCH_SAMPLES if device.type == "cuda" else 0

    @torch.inference_mode()
    def encode(self, waves: Sequence[Wave]) -> list[Tensor]:
        """Return features [(samples − 400) // 320 + 1, 1024] for each clip."""
        cuts = [pieces(_frames(len(w)), PIECE_FRAMES, CONTEXT_FRAMES) for w in waves]
        parts = [
            torch.from_numpy(wave[_samples(read)])
            for wave, cut in zip(waves, cuts, strict=True)
            for read, _ in cut
        ]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask")
            encoded = iter(run_batches(self._forward, parts, len, self.batch_samples))
        return [torch.cat([next(encoded)[keep] for _, keep in cut]) for cut in cuts]

    def _forward(self, waves: list[Tensor]) -> Tensor:
        batch, mask = padded(waves, self.device)
        features: Tensor = self.model(batch, attention_mask=mask).last_hidden_state
        return features.cpu()
