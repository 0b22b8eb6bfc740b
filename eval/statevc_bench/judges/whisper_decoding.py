"""Greedy decoding on openai-whisper's model, with the text of `whisper.decode`.

Unlike `whisper.decode`, a clip leaves the batch when it ends, so one clip that loops doesn't
cost every other clip 224 steps.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import whisper
from torch import Tensor
from torch.nn.functional import gelu, scaled_dot_product_attention
from whisper.decoding import DecodingOptions, DecodingTask

from statevc.compute.layers import Dense, long_attention, use_dense
from statevc.compute.parallel import run_batches
from statevc.io.audio import Wave
from statevc.weights.checkpoint import expecting, fill, read_safetensors, renamed, under

HEAD_WIDTH = 64
# For the keys and values of the clips that are decoded together: 16 and 256 clips of Whisper-base.
# A step's launches serve all of them, and on a GPU those take longer than its arithmetic.
CPU_CACHE_BYTES, GPU_CACHE_BYTES = 600_000_000, 9_440_000_000
GPU_ENCODER_BATCH = 16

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


def transcribe_seeded(model: Any, wave: Wave, language: str, task: str) -> str:
    """`whisper.transcribe`, whose retries sample; every clip starts from the same seed."""
    with torch.random.fork_rng([model.device] if model.device.type == "cuda" else []):
        torch.manual_seed(0)
        result = whisper.transcribe(model, wave, language=language, task=task, fp16=False)
    return str(result["text"]).strip()


def _heads(x: Tensor) -> Tensor:
    """[B, T, width] to [B, heads, T, 64]."""
    return x.view(*x.shape[:2], -1, HEAD_WIDTH).transpose(1, 2)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, causal: bool = False) -> Tensor:
    mixed = scaled_dot_product_attention(_heads(queries), keys, values, is_causal=causal)
    return mixed.transpose(1, 2).flatten(2)


def _joined(attention: Any) -> Dense:
    """Queries, keys and values in one product. Keys have no bias."""
    query, key, value = attention.query, attention.key, attention.value
    biases = [query.bias, torch.zeros_like(query.bias), value.bias]
    return Dense(torch.cat([query.weight, key.weight, value.weight]), torch.cat(biases))


class GreedyWhisper:
    def __init__(self, model: Any, language: str, task: str) -> None:
        options = DecodingOptions(language=language, task=task, without_timestamps=True, fp16=False)
        # Whisper's own prompt, length limit and forbidden tokens.
        self.rules = DecodingTask(model, options)
        self.model, self.device = model, model.device
        self.logits = Dense(model.decoder.token_embedding.weight)
        self.projections = [_joined(block.attn) for block in model.decoder.blocks]
        use_dense(model)
        # What the rules add to the logits: at the first step, and at every later one.
        prompt = self.rules.initial_tokens
        self.bans = torch.zeros(2, 1, model.dims.n_vocab, device=self.device)
        for step, ban in enumerate(self.bans):
            for rule in self.rules.logit_filters:
                rule.apply(ban, torch.zeros(1, len(prompt) + step))
        on_gpu = self.device.type == "cuda"
        dims = model.dims
        clip_bytes = 4 * dims.n_text_layer * 2 * dims.n_audio_ctx * dims.n_text_state
        self.batch = max((GPU_CACHE_BYTES if on_gpu else CPU_CACHE_BYTES) // clip_bytes, 1)
        self.encoder_batch = GPU_ENCODER_BATCH if on_gpu else 0
        self.cross_attention_cache = self.self_attention_cache = torch.empty(0)

    def _allocate(self, rows: int) -> None:
        """Make the keys and values, [clip, layer, key or value, head, position, 64]."""
        dims = self.model.dims
        shape = (rows, dims.n_text_layer, 2, dims.n_text_head)
        positions = len(self.rules.initial_tokens) + self.rules.sample_len
        # Together, so that running out of memory leaves the two of one size.
        self.cross_attention_cache, self.self_attention_cache = (
            torch.empty(*shape, length, HEAD_WIDTH, device=self.device)
            for length in (dims.n_audio_ctx, positions)
        )

    @torch.inference_mode()
    def transcribe(self, waves: Sequence[Wave]) -> list[str]:
        """Return the text of each clip of at most 30 s."""
        texts: list[str] = []
        while batch := waves[len(texts) : len(texts) + self.batch]:
            try:
                texts += self._transcribe(batch)
            except torch.OutOfMemoryError:
                self._allocate(0)
                if len(batch) == 1:
                    raise
                self.batch = len(batch) // 2
        if self.device.type == "cuda":  # whose allocator keeps it at hand, for the vocoder too
            self._allocate(0)
        return texts

    def _transcribe(self, batch: Sequence[Wave]) -> list[str]:
        if len(self.cross_attention_cache) < len(batch):
            self._allocate(len(batch))
        run_batches(self._encode, list(enumerate(batch)), lambda _: 1, self.encoder_batch)
        return [self.rules.tokenizer.decode(tokens).strip() for tokens in self._decode(len(batch))]

    def _encode(self, clips: list[tuple[int, Wave]]) -> range:
        """Encode the clips of consecutive rows into the cache, and return those rows."""
        encoder, bands = self.model.encoder, self.model.dims.n_mels
        mels = [
            whisper.log_mel_spectrogram(whisper.pad_or_trim(wave), bands, device=self.device)
            for _, wave in clips
        ]
        x = gelu(encoder.conv2(gelu(encoder.conv1(torch.stack(mels)))))
        x = x.mT.contiguous().add_(encoder.positional_embedding)
        for block in encoder.blocks:
            y, attention = block.attn_ln(x), block.attn
            parts = (_heads(part(y)) for part in (attention.query, attention.key, attention.value))
            x += attention.out(long_attention(*parts).transpose(1, 2).flatten(2))
            x += block.mlp(block.mlp_ln(x))
        x = encoder.ln_post(x)
        rows = range(clips[0][0], clips[-1][0] + 1)
        cache = self.cross_attention_cache[rows.start : rows.stop]
        for layer, block in enumerate(self.model.decoder.blocks):
            cache[:, layer, 0] = _heads(block.cross_attn.key(x))
            cache[:, layer, 1] = _heads(block.cross_attn.value(x))
        return rows

    def _decode(self, count: int) -> list[list[int]]:
        """Return the tokens of the first `count` clips in the cross-attention cache."""
        tokens: list[list[int]] = [[] for _ in range(count)]
        clips = list(range(count))  # which clip each row of the batch holds
        inputs, position = [list(self.rules.initial_tokens)] * count, 0
        for step in range(self.rules.sample_len):
            logits = self._step(torch.tensor(inputs, device=self.device), position)
            position += len(inputs[0])
            chosen = self._choose(logits, step, clips)
            for row in reversed(range(len(clips))):
                if chosen[row] != self.rules.tokenizer.eot:
                    tokens[clips[row]].append(chosen[row])
                    continue
                last, moved = len(clips) - 1, clips.pop()
                if row != last:  # the last row takes the place of the one that ended
                    clips[row] = moved
                    filled = self.self_attention_cache[..., :position, :]
                    for cache in (self.cross_attention_cache, filled):
                        cache[row] = cache[last]
            if not clips:
                break
            inputs = [tokens[clip][-1:] for clip in clips]
        return tokens

    def _choose(self, logits: Tensor, step: int, clips: list[int]) -> list[int]:
        """Each row's next token. `clips` says which of the batch's clips the rows hold."""
        return logits.add_(self.bans[min(step, 1)]).argmax(-1).tolist()

    def _step(self, tokens: Tensor, position: int) -> Tensor:
        """Return the logits [B, vocabulary] that follow `tokens` [B, n], placed at `position`."""
        decoder = self.model.decoder
        rows, end = len(tokens), position + tokens.shape[1]
        x = decoder.token_embedding(tokens) + decoder.positional_embedding[position:end]
        for layer, block in enumerate(decoder.blocks):
            projected = self.projections[layer](block.attn_ln(x))
            queries, new = projected.tensor_split([x.shape[-1]], dim=-1)
            cache = self.self_attention_cache[:rows, layer, :, :, :end]
            cache[..., position:, :] = _heads(new).unflatten(1, (2, -1))
            keys, values = cache.unbind(1)
            x += block.attn.out(_attend(queries, keys, values, causal=position == 0))
            queries = block.cross_attn.query(block.cross_attn_ln(x))
            keys, values = self.cross_attention_cache[:rows, layer].unbind(1)
            x += block.cross_attn.out(_attend(queries, keys, values))
            x += block.mlp(block.mlp_ln(x))
        logits: Tensor = self.logits(decoder.ln(x[:, -1]))
        return logits
