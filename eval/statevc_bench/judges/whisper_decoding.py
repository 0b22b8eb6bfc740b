"""Greedy decoding with Whisper, which in fp32 gives the text of `whisper.decode`.

Unlike `whisper.decode`, a clip leaves the batch when it ends, so one clip that loops doesn't
cost every other clip 224 steps.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
import whisper
from torch import Tensor
from whisper.decoding import DecodingOptions, DecodingTask

from statevc.compute.attention import Memories
from statevc.compute.batching import batches
from statevc.compute.layers import DTYPES
from statevc.compute.parallel import one_thread, run_batches, side_by_side
from statevc.compute.runtime import Arithmetic
from statevc.io.audio import Wave
from statevc_bench.judges.whisper_network import Decoder, Encoder

# Clips that are decoded together, for Whisper-base; a larger model takes fewer. A step reads the
# weights once for all of them, and on a GPU its launches take longer than its arithmetic.
CPU_BATCH, GPU_BATCH = 64, 512
BASE_SIZE = 6 * 512  # layers times width
CPU_GROUP = 4  # clips that a thread decodes together, before another thread is worth having
GPU_ENCODER_BATCH = 16
MAX_TOKENS = 224  # Whisper's own limit


def transcribe_seeded(model: Any, wave: Wave, language: str, task: str) -> str:
    """`whisper.transcribe`, whose retries sample; every clip starts from the same seed."""
    with torch.random.fork_rng([model.device] if model.device.type == "cuda" else []):
        torch.manual_seed(0)
        result = whisper.transcribe(model, wave, language=language, task=task, fp16=False)
    return str(result["text"]).strip()


@dataclass(frozen=True)
class Rules:
    """Whisper's own prompt and forbidden tokens, for one language."""

    tokenizer: Any
    prompt: list[int]
    bans: Tensor  # what is added to the logits: at the first step, and at every later one
    max_tokens: int


class GreedyWhisper:
    def __init__(self, model: Any, arithmetic: Arithmetic) -> None:
        self.device, self.dtype = model.device, DTYPES[arithmetic]
        self.encoder, self.decoder = Encoder(model, self.dtype), Decoder(model)
        size = model.dims.n_text_layer * model.dims.n_text_state
        self.batch = (GPU_BATCH if self.device.type == "cuda" else CPU_BATCH) * BASE_SIZE // size
        self._vocabulary = SimpleNamespace(  # all that Whisper's rules ask of a model
            dims=model.dims,
            is_multilingual=model.is_multilingual,
            num_languages=model.num_languages,
            decoder=SimpleNamespace(blocks=[]),
        )

    def rules(self, language: str, task: str) -> Rules:
        options = DecodingOptions(language=language, task=task, without_timestamps=True, fp16=False)
        own = DecodingTask(self._vocabulary, options)
        bans = torch.zeros(2, 1, self._vocabulary.dims.n_vocab, device=self.device)
        for step, ban in enumerate(bans):
            for rule in own.logit_filters:
                rule.apply(ban, torch.zeros(1, len(own.initial_tokens) + step))
        return Rules(own.tokenizer, list(own.initial_tokens), bans, MAX_TOKENS)

    @torch.inference_mode()
    def transcribe(self, waves: Sequence[Wave], rules: Rules) -> list[str]:
        """Return the text of each clip of at most 30 s."""
        if self.device.type == "cuda":
            tokens = run_batches(partial(self._on_gpu, rules), waves, lambda _: 1, self.batch)
        else:
            groups = batches(waves, lambda _: 1, self.batch)
            tokens = [own for batch in groups for own in self._on_cpu(rules, batch)]
        return [rules.tokenizer.decode(own).strip() for own in tokens]

    def _on_gpu(self, rules: Rules, waves: list[Wave]) -> list[list[int]]:
        return self._decode(rules, run_batches(self.encoder, waves, lambda _: 1, GPU_ENCODER_BATCH))

    def _on_cpu(self, rules: Rules, waves: list[Wave]) -> list[list[int]]:
        frames = run_batches(self.encoder, waves, lambda _: 1, 0)
        count = min(math.ceil(len(waves) / CPU_GROUP), torch.get_num_threads())
        groups = [frames[first::count] for first in range(count)]
        tokens = side_by_side(partial(self._decode, rules), groups, len)
        return [tokens[i % count][i // count] for i in range(len(waves))]

    @one_thread()
    def _decode(self, rules: Rules, frames: list[Tensor]) -> list[list[int]]:
        memories = Memories(frames, self.dtype)
        cache = self.decoder.new_cache(len(frames), len(rules.prompt) + rules.max_tokens)
        tokens: list[list[int]] = [[] for _ in frames]
        clips = list(range(len(frames)))  # which clip each row of the batch holds
        inputs = [rules.prompt] * len(frames)
        for step in range(rules.max_tokens):
            filled = cache[: len(clips), ..., : len(rules.prompt) + step, :]
            logits = self.decoder(torch.tensor(inputs, device=self.device), filled, memories)
            chosen = logits.add_(rules.bans[min(step, 1)]).argmax(-1).tolist()
            for row in reversed(range(len(clips))):
                if chosen[row] != rules.tokenizer.eot:
                    tokens[clips[row]].append(chosen[row])
                    continue
                last, moved = len(clips) - 1, clips.pop()
                memories.replace_by_last(row)
                if row != last:
                    clips[row], filled[row] = moved, filled[last]
            if not clips:
                break
            inputs = [tokens[clip][-1:] for clip in clips]
        return tokens
