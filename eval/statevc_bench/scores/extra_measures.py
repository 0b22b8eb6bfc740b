"""Measures beyond the paper's three."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statevc.compute.runtime import AnyModel
from statevc_bench.corpora.pairs import Pair, Utterance
from statevc_bench.corpora.recordings import Recording
from statevc_bench.judges.own import OwnJudge
from statevc_bench.scores.measures import Measure, Similarity, Trial, cosine
from statevc_bench.scores.metrics import Metric

MIN_VOICED_FRAMES = 10
MAX_LENGTH_MISMATCH = 10  # frames; a clip that differs by more isn't aligned with its source


def _mean(name: str, label: str, higher: bool, digits: int, meaning: str) -> Metric:
    return Metric(name, label, higher, "mean", (name,), digits, meaning)


def similarity_to_others(judge: AnyModel) -> Similarity:
    meaning = "SIM to the target speaker's other utterances, which the method never heard"
    metric = _mean("sim_others", "SIM others", True, 4, meaning)
    return Similarity(judge, metric, lambda pair, spoken: [u for u in pair.held_out if u != spoken])


def similarity_to_source(judge: AnyModel) -> Similarity:
    meaning = "SIM to the source utterance: how much of its voice leaks through"
    metric = _mean("sim_source", "SIM source", False, 4, meaning)
    return Similarity(judge, metric, lambda pair, _: [pair.source])


def second_similarity(judge: AnyModel, name: str) -> Similarity:
    meaning = f"SIM with {name} as the speaker encoder"
    return Similarity(judge, _mean(f"sim_{name}", f"SIM {name}", True, 4, meaning))


def simo(judge: AnyModel) -> Similarity:
    meaning = "SIM with UniSpeech's fine-tuned WavLM-Large as the speaker encoder"
    return Similarity(judge, _mean("simo", "SIM-o", True, 4, meaning))


@dataclass(frozen=True)
class EqualErrorRate(Measure):
    """The clip and a real utterance of the target, each scored against the target's other ones."""

    stage = "speaker"

    @property
    def metrics(self) -> list[Metric]:
        meaning = (
            "equal error rate, in %, at telling the clips from real target speech; 50 is chance"
        )
        return [Metric("eer", "EER", True, "eer", ("eer_clip", "eer_genuine"), 1, meaning)]

    def real_speech(self, pair: Pair, spoken: Utterance) -> list[Utterance]:
        if len(pair.held_out) < 2:
            return []
        return [pair.real_target, *(u for u in pair.held_out if u != pair.real_target)]

    def columns(self, trial: Trial) -> dict[str, Any]:
        if not trial.real:
            return {}
        genuine, *enrolled = trial.real
        return {
            column: float(np.mean([cosine(tested, other) for other in enrolled]))
            for column, tested in (("eer_clip", trial.verdict), ("eer_genuine", genuine))
        }


@dataclass(frozen=True)
class PitchCorrelation(Measure):
    stage = "pitch"

    @property
    def metrics(self) -> list[Metric]:
        meaning = "correlation of log-F0 with the source, over the frames voiced in both"
        return [_mean("f0_corr", "F0 corr.", True, 3, meaning)]

    def real_speech(self, pair: Pair, spoken: Utterance) -> list[Utterance]:
        return [pair.source] if spoken == pair.source else []

    def columns(self, trial: Trial) -> dict[str, Any]:
        if not trial.real:
            return {}
        clip, source = trial.verdict["f0"], trial.real[0]["f0"]
        if abs(len(clip) - len(source)) > MAX_LENGTH_MISMATCH:
            return {}
        both = np.stack([clip[: len(source)], source[: len(clip)]]).astype(np.float64)
        voiced = np.log(both[:, (both > 0).all(0)])
        if voiced.shape[1] < MIN_VOICED_FRAMES or not voiced.std(1).all():
            return {}
        return {"f0_corr": float(np.corrcoef(voiced)[0, 1])}


@dataclass(frozen=True)
class PredictedMos(Measure):
    column: str
    label: str
    model: str
    stage = "mos"

    @property
    def metrics(self) -> list[Metric]:
        meaning = (
            f"quality from 1 to 5 as predicted by the model {self.model}, not rated by listeners"
        )
        return [_mean(self.column, self.label, True, 2, meaning)]

    def columns(self, trial: Trial) -> dict[str, Any]:
        return {self.column: trial.verdict}


@dataclass(frozen=True)
class OwnMeasure(Measure):
    name: str
    higher_is_better: bool
    stage = "own_judges"

    @property
    def metrics(self) -> list[Metric]:
        meaning = f"the mean score from the judge {self.judge.name}"
        return [_mean(self.name, self.name, self.higher_is_better, 4, meaning)]

    def judge_for(self, pair: Pair, spoken: Utterance) -> OwnJudge:
        heard = Recording.of(pair.source), Recording.of(pair.reference)
        return OwnJudge(self.judge, *heard, spoken.text)

    def columns(self, trial: Trial) -> dict[str, Any]:
        return {self.name: trial.verdict["value"]}
