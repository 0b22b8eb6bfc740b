"""The `judge` config: which judges listen, and what is measured with them."""

from dataclasses import field, replace
from typing import Literal, get_args

from statevc.compute.runtime import AnyModel
from statevc.io.settings import settings
from statevc.io.wording import unknown
from statevc_bench.judges.ge2e import Ge2e
from statevc_bench.judges.mos import DistillMos
from statevc_bench.judges.pitch import Pitch
from statevc_bench.judges.wav2vec2 import Wav2Vec2
from statevc_bench.judges.whisper import Size, Whisper
from statevc_bench.judges.xvector import XVector
from statevc_bench.scores import extra_measures as extra
from statevc_bench.scores.measures import Measure, Similarity, Transcript


@settings
class Judges:
    language: Literal["en"] | None = None
    task: Literal["transcribe"] = "transcribe"
    decoding: Literal["greedy", "transcribe"] = "greedy"
    extra: list[str] = field(default_factory=list)

    def measures(self, speaker: AnyModel, with_others: bool) -> list[Measure]:
        """The paper's two measures first. `with_others` adds `sim_others` even if not asked for."""
        whisper = Whisper("base", self.language or "en", self.task, self.decoding)
        offered: dict[str, Measure] = {
            "sim_others": extra.similarity_to_others(speaker),
            "sim_source": extra.similarity_to_source(speaker),
            "eer": extra.EqualErrorRate(speaker),
            "f0": extra.PitchCorrelation(Pitch()),
            "mos": extra.PredictedMos(DistillMos()),
            "wav2vec2": Transcript(Wav2Vec2(), "wav2vec2"),
            "ge2e": extra.second_similarity(Ge2e(), "ge2e"),
            "xvector": extra.second_similarity(XVector(), "xvector"),
        }
        for size in get_args(Size):
            offered[f"whisper-{size}"] = Transcript(replace(whisper, size=size), f"whisper-{size}")
        names = dict.fromkeys([*self.extra, *["sim_others"] * with_others])
        for name in names:
            if name not in offered:
                raise unknown(f"judge.extra: no judge called {name}", name, offered)
        return [Similarity(speaker), Transcript(whisper), *(offered[name] for name in names)]
