"""The content judge: Whisper; by default base, English, greedy, no timestamps, no fallback."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from statevc.compute.runtime import Arithmetic, Model, Runtime
from statevc.io.audio import RATE, Wave
from statevc.io.settings import settings
from statevc.weights.download import Release
from statevc.weights.locate import Weights
from statevc_bench.judges.loops import loops

if TYPE_CHECKING:
    from statevc_bench.judges.whisper_decoding import GreedyWhisper, Rules

Decoding = Literal["greedy", "transcribe", "generate"]
Size = Literal["tiny", "base", "small", "medium", "large", "large-v2", "large-v3", "large-v3-turbo"]
_PINNED = {  # revision and SHA-256; the other sizes come from the main branch, unchecked
    "tiny": (
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    ),
    "base": (
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
    ),
    "small": (
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b",
    ),
    "large-v3": (
        "06f233fe06e710322aca913c1bc4249a0d71fce1",
        "a8e94b85976e5864ba3e9525c7e6c83b2a1eca42d4b797a0c7c24d778e40fd95",
    ),
}
WINDOW = 30 * RATE  # all that Whisper hears at once
EARLIEST_CUT = 15 * RATE
SHORTEST_TAIL = 5 * RATE  # Whisper invents words for a scrap of audio
PAUSE = RATE // 5
SHORTEST_HALVED = 3 * RATE  # no script fills the limit of tokens in less
CONTEXT_TOKENS = 448  # all that the decoder holds, its prompt included
T = TypeVar("T")
_loaded: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


@settings
class Whisper(Model[Wave, str]):
    size: Size = "base"
    language: str = "en"  # one of Whisper's codes
    task: Literal["transcribe"] = "transcribe"
    # `transcribe` is `whisper.transcribe` with its default retries, seeded, as other papers use.
    # `generate` is transformers' default, as seed-tts-eval uses it: the first 30 s, in fp32.
    decoding: Decoding = "greedy"

    @property
    def weights(self) -> tuple[Weights, ...]:  # type: ignore[override]
        revision, sha256 = _PINNED.get(self.size, ("main", None))
        name = f"whisper-{self.size}"
        url = f"https://huggingface.co/openai/{name}/resolve/{revision}/model.safetensors"
        return (Weights(Release(f"{name}/model.safetensors", url, sha256)),)

    def arithmetic(self, runtime: Runtime) -> Arithmetic | None:
        return runtime.arithmetic if self.decoding == "greedy" else None

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[str]]:
        from statevc_bench.judges.whisper_decoding import GreedyWhisper, transcribe_seeded
        from statevc_bench.judges.whisper_network import load_model

        path = self.weights[0].path(runtime.models_dir)
        if self.decoding == "transcribe":
            model = _shared((path, runtime.device), lambda: load_model(path, runtime.device))
            return lambda waves: [
                transcribe_seeded(model, w, self.language, self.task) for w in waves
            ]
        arithmetic = self.arithmetic(runtime) or "fp32"
        recogniser = _shared(
            (path, runtime.device, arithmetic),
            lambda: GreedyWhisper(load_model(path, runtime.device), arithmetic),
        )
        rules = recogniser.rules(self.language, self.task)
        if self.decoding == "generate":
            return lambda waves: _generate(recogniser, rules, waves)

        def hear(parts: list[Wave]) -> list[str]:
            texts = recogniser.transcribe(parts, rules)
            full = [
                number
                for number, (part, text) in enumerate(zip(parts, texts, strict=True))
                if len(part) >= SHORTEST_HALVED and self._ran_out_of_tokens(text, rules)
            ]
            if full:
                again = _joined(hear, [_halves(parts[number]) for number in full])
                for number, text in zip(full, again, strict=True):
                    texts[number] = text
            return texts

        return lambda waves: _joined(hear, [windows(wave) for wave in waves])

    def _ran_out_of_tokens(self, text: str, rules: "Rules") -> bool:
        """English fills the limit only in a loop. Hindi fills it in 15 s, and would be cut off."""
        if self.language == "en" or loops(text, self.language):
            return False
        tokens = rules.tokenizer.encode(text, disallowed_special=())
        return len(tokens) > 0.9 * rules.max_tokens  # the decoder may have spelled it in more


def _joined(hear: Callable[[list[Wave]], list[str]], clips: list[list[Wave]]) -> list[str]:
    """Hear the parts of all clips in one batch, and return each clip's text."""
    texts = iter(hear([part for clip in clips for part in clip]))
    return [" ".join(filter(None, [next(texts) for _ in clip])) for clip in clips]


def _generate(recogniser: "GreedyWhisper", rules: "Rules", waves: Sequence[Wave]) -> list[str]:
    rules = replace(rules, max_tokens=CONTEXT_TOKENS - len(rules.prompt))
    texts = recogniser.transcribe([wave[:WINDOW] for wave in waves], rules)
    return [re.sub(r"<\|\w+\|>", "", text) for text in texts]  # without special tokens


def _shared(key: Hashable, load: Callable[[], T]) -> T:
    """Judges that differ only in their language use one network."""
    network: T = _loaded.get(key) or _loaded.setdefault(key, load())
    return network


def windows(wave: Wave) -> list[Wave]:
    """Cut a clip into parts of at most 30 s, each ending at the quietest 0.2 s after 15 s."""
    parts = []
    while len(wave) > WINDOW:
        cut = _quietest(wave, EARLIEST_CUT, min(WINDOW, len(wave) - SHORTEST_TAIL))
        parts.append(wave[:cut])
        wave = wave[cut:]
    return [*parts, wave]


def _halves(wave: Wave) -> list[Wave]:
    cut = _quietest(wave, len(wave) // 3, 2 * len(wave) // 3)
    return [wave[:cut], wave[cut:]]


def _quietest(wave: Wave, start: int, stop: int) -> int:
    """The middle of the quietest 0.2 s between two samples."""
    energy = np.square(wave[start:stop], dtype=np.float64).cumsum()
    return start + int((energy[PAUSE:] - energy[:-PAUSE]).argmin()) + PAUSE // 2
