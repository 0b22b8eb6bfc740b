"""Which language a source is in. Told to hear English, Whisper would translate any other."""

from collections.abc import Callable, Sequence
from typing import TypedDict

import numpy as np

from statevc.compute.runtime import Model, Runtime
from statevc.io.audio import RATE, Wave
from statevc.io.settings import settings
from statevc_bench.judges.whisper import Whisper

EXCERPT_SECONDS = 10  # a third of the work of Whisper's 30, with the same answers on test-clean


class Heard(TypedDict):
    language: str
    english: float  # its probability


@settings
class SpokenLanguage(Model[Wave, Heard]):
    weights = Whisper().weights

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[Heard]]:
        import whisper

        from statevc.compute.layers import use_dense
        from statevc.compute.parallel import side_by_side
        from statevc_bench.judges.whisper_decoding import load_model

        model = load_model(self.weights[0].path(runtime.models_dir), runtime.device)
        use_dense(model)
        positions = model.dims.n_audio_ctx = EXCERPT_SECONDS * whisper.audio.TOKENS_PER_SECOND
        model.encoder.positional_embedding = model.encoder.positional_embedding[:positions]

        def detect(wave: Wave) -> Heard:
            mel = whisper.log_mel_spectrogram(_loudest(wave), device=runtime.device)
            _, odds = whisper.detect_language(model, mel)
            name = whisper.tokenizer.LANGUAGES[max(odds, key=odds.get)]
            return Heard(language=name.title(), english=odds["en"])

        return lambda waves: side_by_side(detect, waves, len)


def _loudest(wave: Wave) -> Wave:
    length = EXCERPT_SECONDS * RATE
    padded = np.pad(wave, (0, max(length + 1 - len(wave), 0)))
    energy = np.square(padded, dtype=np.float64).cumsum()
    start = int((energy[length:] - energy[:-length]).argmax())
    return padded[start : start + length]
