"""The `judge` config: which judges listen, and what is measured with them."""

import re
from dataclasses import field, replace
from typing import Any, Literal, get_args

from statevc.compute.runtime import AnyModel
from statevc.io.errors import UserError
from statevc.io.settings import settings
from statevc.io.wording import unknown
from statevc_bench.config.own_class import OwnClass, is_own_class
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
    extra: list[str | dict[str, Any]] = field(default_factory=list)

    def measures(self, speaker: AnyModel, with_others: bool, debug: bool) -> list[Measure]:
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
        measures: list[Measure] = [Similarity(speaker), Transcript(whisper)]
        for asked in [*self.extra, "sim_others"] if with_others else self.extra:
            if isinstance(asked, dict) or is_own_class(asked):
                measure = _own(asked if isinstance(asked, dict) else {"_target_": asked}, debug)
                taken = [*measures, *offered.values()]
                if measure not in measures and _is_taken(measure.name, taken):
                    raise UserError(
                        f"judge.extra: there is a column {measure.name}; set its `name`"
                    )
                measures.append(measure)
            elif asked in offered:
                measures.append(offered[asked])
            else:
                raise unknown(f"judge.extra: no judge called {asked}", asked, offered)
        return list(dict.fromkeys(measures))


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
