"""Whisper-base with seeded weights, for timing and counting where the real ones are out of reach.

Such a model never ends a sentence, so each transcript is given the length that speech would have.
"""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from transformers import WhisperConfig, WhisperModel

from statevc.io.audio import RATE, Wave
from statevc_bench.judges.whisper_decoding import GreedyWhisper

TOKENS_PER_SECOND = 3.4  # test-clean's sources have 2.6 words a second


def token_count(wave: Wave) -> int:
    return round(TOKENS_PER_SECOND * len(wave) / RATE)


def write_seeded_whisper(path: Path) -> None:
    sizes = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    both = {
        f"{part}_{name}": size for part in ("encoder", "decoder") for name, size in sizes.items()
    }
    torch.manual_seed(0)
    model = WhisperModel(WhisperConfig.from_dict({"d_model": 512, "vocab_size": 51865, **both}))
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({f"model.{key}": tensor for key, tensor in model.state_dict().items()}, path)


class ForcedWhisper(GreedyWhisper):
    def transcribe(self, waves: Sequence[Wave]) -> list[str]:
        self._counts = [token_count(wave) for wave in waves]
        return super().transcribe(waves)

    def _decode(self, count: int) -> list[list[int]]:
        tokens = super()._decode(count)
        del self._counts[:count]
        return tokens

    def _choose(self, logits: Tensor, step: int, clips: list[int]) -> list[int]:
        chosen, end = super()._choose(logits, step, clips), self.rules.tokenizer.eot
        return [
            end if step >= self._counts[clip] else token % end
            for token, clip in zip(chosen, clips, strict=True)
        ]
