"""The `judge` config: which judges listen, and what is measured with them."""

import re
from dataclasses import field
from typing import Any, Literal, get_args

from statevc.compute.runtime import AnyModel
from statevc.io.errors import UserError
from statevc.io.settings import settings
from statevc.io.wording import unknown
from statevc_bench.config.own_class import OwnClass, is_own_class
from statevc_bench.corpora.languages import language_code
from statevc_bench.judges.dnsmos import Dnsmos
from statevc_bench.judges.ge2e import Ge2e
from statevc_bench.judges.mos import DistillMos
from statevc_bench.judges.pitch import Pitch
from statevc_bench.judges.simo import SimO
from statevc_bench.judges.utmos import Utmos
from statevc_bench.judges.wav2vec2 import Wav2Vec2
from statevc_bench.judges.whisper import Decoding, Size, Whisper
from statevc_bench.judges.xvector import XVector
from statevc_bench.scores import extra_measures as extra
from statevc_bench.scores.measures import Measure, Similarity, Transcript, check_languages
from statevc_bench.scores.metrics import Pooling
from statevc_bench.scores.scoring import Scoring
from statevc_bench.scores.text import Normaliser, Reading

_SPEAKERS: dict[str, AnyModel] = {"simo": SimO(), "xvector": XVector(), "ge2e": Ge2e()}
_TITLES = {"SimO": "SIM-o", "XVector": "x-vector", "Ge2e": "GE2E"}
# Users have their own code for these, which may keep the name while ours isn't asked for.
_COMMON = ("simo", "utmos", "dnsmos")


@settings
class Judges:
    speaker: Literal["simo", "xvector", "ge2e"] | None = None
    recogniser: str = "whisper-base"
    language: str | None = None
    task: Literal["transcribe"] = "transcribe"
    decoding: Decoding = "greedy"
    normaliser: Normaliser = "whisper"
    pooling: Pooling = "edits"
    extra: list[str | dict[str, Any]] = field(default_factory=list)

    @property
    def reading(self) -> Reading:
        return Reading(language_code(self.language or "en", "judge.language="), self.normaliser)

    def scoring(self, stacks_judge: AnyModel) -> Scoring:
        speaker = self._speaker(stacks_judge)
        chosen = speaker, self.recogniser, self.normaliser, self.pooling
        return Scoring(
            speaker=_TITLES.get(type(speaker).__name__, type(speaker).__name__),
            recogniser=self.recogniser.replace("whisper", "Whisper"),
            decoding=self.decoding if self.recogniser.startswith("whisper") else "greedy",
            reading=self.reading,
            pooling=self.pooling,
            is_protocol=chosen == (stacks_judge, "whisper-base", "whisper", "edits")
            and self.decoding != "generate",
        )

    def measures(self, stacks_judge: AnyModel, with_others: bool, debug: bool) -> list[Measure]:
        """SIM's and WER's measures first. `with_others` adds `sim_others` even if not asked for."""
        speaker, recognisers = self._speaker(stacks_judge), self._recognisers()
        if self.recogniser not in recognisers:
            raise unknown(f"judge.recogniser={self.recogniser}", self.recogniser, recognisers)
        transcript = Transcript(recognisers[self.recogniser], "", self.reading, self.pooling)
        measures: list[Measure] = [Similarity(speaker), transcript]
        offered = self._offered(speaker)
        taken = [own for name, own in offered.items() if name not in _COMMON or name in self.extra]
        for asked in [*self.extra, "sim_others"] if with_others else self.extra:
            if isinstance(asked, dict) or is_own_class(asked):
                measure = _own(asked if isinstance(asked, dict) else {"_target_": asked}, debug)
                if measure not in measures and _is_taken(measure.name, [*measures, *taken]):
                    raise UserError(
                        f"judge.extra: there is a column {measure.name}; set its `name`"
                    )
                measures.append(measure)
            elif asked in offered:
                measures.append(offered[asked])
            else:
                raise unknown(f"judge.extra: no judge called {asked}", asked, offered)
        check_languages(measures, [self.reading.language])
        return list(dict.fromkeys(measures))

    def _speaker(self, stacks_judge: AnyModel) -> AnyModel:
        return _SPEAKERS[self.speaker] if self.speaker else stacks_judge

    def _recognisers(self) -> dict[str, AnyModel]:
        whispers = {
            f"whisper-{size}": Whisper(size, self.reading.language, self.task, self.decoding)
            for size in get_args(Size)
        }
        return {"wav2vec2": Wav2Vec2(), **whispers}

    def _offered(self, speaker: AnyModel) -> dict[str, Measure]:
        return {
            "simo": extra.simo(SimO()),
            "ge2e": extra.second_similarity(Ge2e(), "ge2e"),
            "xvector": extra.second_similarity(XVector(), "xvector"),
            "sim_others": extra.similarity_to_others(speaker),
            "sim_source": extra.similarity_to_source(speaker),
            "eer": extra.EqualErrorRate(speaker),
            "f0": extra.PitchCorrelation(Pitch()),
            "utmos": extra.PredictedMos(Utmos(), "utmos", "UTMOS", "UTMOS22"),
            "dnsmos": extra.PredictedMos(Dnsmos(), "dnsmos", "DNSMOS", "DNSMOS P.835"),
            "mos": extra.PredictedMos(
                DistillMos(), "predicted_mos", "Predicted MOS", "Distill-MOS"
            ),
            **{
                name: Transcript(judge, name, self.reading, self.pooling)
                for name, judge in self._recognisers().items()
            },
        }


def _own(config: dict[str, Any], debug: bool) -> extra.OwnMeasure:
    if "_target_" not in config:
        raise UserError("judge.extra: a judge with settings needs _target_: file.py:Class")
    own = OwnClass(config, "judge.extra.", debug)
    values = {key: value for key, value in config.items() if key not in ("_target_", "name")}
    code, stated = own.code(values, "judge.extra."), own.about["judge"]
    if "score" not in own.about["entry_points"] or type(stated["higher_is_better"]) is not bool:
        raise UserError(
            f"{code.name}: a judge needs score(self, audio, source, reference, text), "
            "and higher_is_better = True or False in the class"
        )
    name = str(config.get("name") or stated["name"] or code.name)
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UserError(f"{code.name}: its name, {name}, should be one word")
    return extra.OwnMeasure(code, name, stated["higher_is_better"])


def _is_taken(name: str, measures: list[Measure]) -> bool:
    from statevc_bench.results.run import is_reserved  # it imports pandas

    metrics = [metric for measure in measures for metric in measure.metrics]
    columns = {column for metric in metrics for column in (metric.name, *metric.columns)}
    return name in columns or is_reserved(name)
