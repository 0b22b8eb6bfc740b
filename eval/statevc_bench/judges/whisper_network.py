"""Whisper's encoder and decoder, on the weights of openai-whisper's model.

With 16-bit arithmetic, the encoder's products take 16 bits. Its sums, and the decoder's weights,
stay in fp32.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import whisper
from torch import Tensor
from torch.nn.functional import gelu, pad, scaled_dot_product_attention

from statevc.compute.attention import Memories, long_attention
from statevc.compute.layers import Dense
from statevc.io.audio import Wave
from statevc.weights.checkpoint import expecting, fill, read_safetensors, renamed, under

HEAD_WIDTH = 64
_TRANSFORMERS_TO_OPENAI = (
    (r"\.layers\.", ".blocks."),
    (r"^encoder\.layer_norm", "encoder.ln_post"),
    (r"^decoder\.layer_norm", "decoder.ln"),
    (r"embed_positions\.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
    ("final_layer_norm", "mlp_ln"),
    ("_layer_norm", "_ln"),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    ("q_proj", "query"),
    ("k_proj", "key"),
    ("v_proj", "value"),
    ("out_proj", "out"),
    ("fc1", "mlp.0"),
    ("fc2", "mlp.2"),
)


def load_model(path: Path, device: torch.device) -> Any:
    """Return openai-whisper's model with the weights of a Hugging Face checkpoint."""
    tensors = renamed(under("model.", read_safetensors(path)), _TRANSFORMERS_TO_OPENAI)
    with expecting(path, "Whisper"):
        vocabulary, width = tensors["decoder.token_embedding.weight"].shape
        sizes = {"n_vocab": vocabulary, "n_mels": tensors["encoder.conv1.weight"].shape[1]}
        for part, side in (("encoder", "audio"), ("decoder", "text")):
            sizes |= {
                f"n_{side}_ctx": len(tensors[f"{part}.positional_embedding"]),
                f"n_{side}_state": width,
                f"n_{side}_head": width // HEAD_WIDTH,
                f"n_{side}_layer": sum(key.endswith("mlp_ln.bias") for key in under(part, tensors)),
            }
        model = whisper.Whisper(whisper.ModelDimensions(**sizes))
        fill(model, tensors)
    return model.to(device)


def _heads(x: Tensor) -> Tensor:
    """[B, T, width] to [B, heads, T, 64]."""
    return torch.unflatten(x, -1, (-1, HEAD_WIDTH)).transpose(1, 2)


def _dense(layer: Any, dtype: torch.dtype = torch.float32) -> Dense:
    return Dense(layer.weight.to(dtype), layer.bias.to(dtype))


class _Block:
    """What the encoder's and the decoder's blocks share: self-attention's weights, and the MLP."""

    def __init__(self, block: Any, dtype: torch.dtype = torch.float32) -> None:
        query, key, value = block.attn.query, block.attn.key, block.attn.value
        weights = torch.cat([query.weight, key.weight, value.weight])
        biases = torch.cat([query.bias, torch.zeros_like(query.bias), value.bias])  # keys have none
        self.joined, self.dtype = Dense(weights.to(dtype), biases.to(dtype)), dtype
        self.out, self.up, self.down = (
            _dense(layer, dtype) for layer in (block.attn.out, block.mlp[0], block.mlp[2])
        )
        self.attn_ln, self.mlp_ln = block.attn_ln, block.mlp_ln

    def project(self, x: Tensor) -> Tensor:
        """Queries, keys and values: [B, 3, heads, T, 64]."""
        return torch.unflatten(_heads(self.joined(self.attn_ln(x).to(self.dtype))), 1, (3, -1))

    def mlp(self, x: Tensor) -> Tensor:
        y: Tensor = self.down(gelu(self.up(self.mlp_ln(x).to(self.dtype))))
        return y


class Encoder:
    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        encoder = model.encoder
        self.bands, self.device, self.dtype = model.dims.n_mels, model.device, dtype
        # Each of the two convolutions is a product on three neighbouring frames.
        self.first, self.second = (
            Dense(conv.weight.mT.flatten(1), conv.bias) for conv in (encoder.conv1, encoder.conv2)
        )
        self.positions, self.last = encoder.positional_embedding, encoder.ln_post
        self.blocks = [_Block(block, dtype) for block in encoder.blocks]

    def __call__(self, waves: Sequence[Wave]) -> Tensor:
        """Clips of at most 30 s to frames [B, 1500, width]."""
        x = gelu(self.first(_neighbours(self._spectrograms(waves), stride=1)))
        x = gelu(self.second(_neighbours(x, stride=2))).add_(self.positions)
        for block in self.blocks:
            x += block.out(long_attention(*block.project(x).unbind(1)).transpose(1, 2).flatten(2))
            x += block.mlp(x)
        frames: Tensor = self.last(x)
        return frames

    def _spectrograms(self, waves: Sequence[Wave]) -> Tensor:
        """[B, 3000, bands]. One by one, since Whisper's floor follows the loudest of a batch."""
        clips = (whisper.pad_or_trim(torch.tensor(wave, device=self.device)) for wave in waves)
        return torch.stack([whisper.log_mel_spectrogram(clip, self.bands).T for clip in clips])


def _neighbours(x: Tensor, stride: int) -> Tensor:
    """[B, T, C] to [B, T / stride, 3 C]: the frames before, at and after each place."""
    return pad(x, (0, 0, 1, 1)).unfold(1, 3, stride).mT.flatten(2).contiguous()


class _CrossAttention:
    """Attention on the encoder's frames themselves, which all layers and heads share.

    The weights that would make keys and values of 1,500 frames are applied to the one query and its
    result instead. That is the same sum, and a clip holds 3 MB in place of Whisper-base's 37.
    """

    def __init__(self, block: Any) -> None:
        attention, self.norm = block.cross_attn, block.cross_attn_ln
        self.query, self.out = _dense(attention.query), _dense(attention.out)
        self.key = attention.key.weight.unflatten(0, (-1, HEAD_WIDTH)) * HEAD_WIDTH**-0.5
        self.value = attention.value.weight.unflatten(0, (-1, HEAD_WIDTH)).mT
        self.value_bias = attention.value.bias

    def __call__(self, x: Tensor, memories: Memories) -> Tensor:
        heads, (rows, _, width) = len(self.key), x.shape
        queries = self.query(self.norm(x)).view(-1, heads, HEAD_WIDTH).transpose(0, 1) @ self.key
        mixed = memories.attend(queries.transpose(0, 1).reshape(rows, -1, width))
        values = mixed.view(-1, heads, width).transpose(0, 1) @ self.value
        y: Tensor = self.out(values.transpose(0, 1).reshape(x.shape) + self.value_bias)
        return y


class Decoder:
    def __init__(self, model: Any) -> None:
        decoder = model.decoder
        self.embedding, self.positions = decoder.token_embedding, decoder.positional_embedding
        self.blocks = [(_Block(block), _CrossAttention(block)) for block in decoder.blocks]
        self.last, self.logits = decoder.ln, Dense(self.embedding.weight)

    def new_cache(self, rows: int, length: int) -> Tensor:
        """Room for the tokens' keys and values: [row, layer, key or value, head, position, 64]."""
        heads = self.positions.shape[1] // HEAD_WIDTH
        cache: Tensor = self.positions.new_empty(
            rows, len(self.blocks), 2, heads, length, HEAD_WIDTH
        )
        return cache

    def __call__(self, tokens: Tensor, cache: Tensor, memories: Memories) -> Tensor:
        """The logits [B, vocabulary] after `tokens` [B, n], which take the cache's last places."""
        end = cache.shape[-2]
        start = end - tokens.shape[1]
        x = self.embedding(tokens) + self.positions[start:end]
        for (block, cross_attention), own in zip(self.blocks, cache.unbind(1), strict=True):
            projected = block.project(x)
            own[..., start:, :] = projected[:, 1:]
            queries, keys, values = projected[:, 0], own[:, 0], own[:, 1]
            mixed = scaled_dot_product_attention(queries, keys, values, is_causal=start == 0)
            x += block.out(mixed.transpose(1, 2).flatten(2))
            x += cross_attention(x, memories)
            x += block.mlp(x)
        logits: Tensor = self.logits(self.last(x[:, -1]))
        return logits
