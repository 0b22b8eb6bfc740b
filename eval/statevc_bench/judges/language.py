"""Which language a source is in. Told to hear English, Whisper would translate any other."""

from collections.abc import Callable, Sequence
from typing import TypedDict

import numpy as np

from statevc.compute.runtime import Model, Runtime
from statevc.io.audio import RATE, Wave
from statevc.io.settings import settings
from statevc_bench.judges.whisper import Whisper

# Whisper hears 30 s. A third of that is quicker, and enough for nearly all English.
QUICK_SECONDS, FULL_SECONDS = 10, 30
SURELY_ENGLISH = 0.5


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
        from statevc_bench.judges.whisper_network import load_model

        model = load_model(self.weights[0].path(runtime.models_dir), runtime.device)
        use_dense(model)
        positions = model.encoder.positional_embedding

        def detect(waves: Sequence[Wave], seconds: int) -> list[Heard]:
            model.dims.n_audio_ctx = seconds * whisper.audio.TOKENS_PER_SECOND
            model.encoder.positional_embedding = positions[: model.dims.n_audio_ctx]
            return side_by_side(lambda wave: hear(_opening(wave, seconds)), waves, len)

        def hear(wave: Wave) -> Heard:
            mel = whisper.log_mel_spectrogram(wave, device=runtime.device)
            _, odds = whisper.detect_language(model, mel)
            name = whisper.tokenizer.LANGUAGES[max(odds, key=odds.get)]
            return Heard(language=name.title(), english=odds["en"])

        def judge(waves: Sequence[Wave]) -> list[Heard]:
            return [
                heard if heard["english"] > SURELY_ENGLISH else detect([wave], FULL_SECONDS)[0]
                for wave, heard in zip(waves, detect(waves, QUICK_SECONDS), strict=True)
            ]

        return judge


def _opening(wave: Wave, seconds: int) -> Wave:
    """The start of the speech, from a second before the first loud sample."""
    onset = int((np.abs(wave) >= np.abs(wave).max() / 10).argmax())
    excerpt = wave[max(onset - RATE, 0) :][: seconds * RATE]
    return np.pad(excerpt, (0, seconds * RATE - len(excerpt)))
