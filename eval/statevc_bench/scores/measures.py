"""From judges' verdicts to the columns of scores.csv. Nothing here runs a model."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar

import numpy as np

from statevc.backbones.base import Encoded
from statevc.compute.runtime import AnyModel
from statevc.io.errors import UserError
from statevc_bench.corpora.languages import NAMES
from statevc_bench.corpora.pairs import Pair, Utterance
from statevc_bench.judges.own import OwnJudge
from statevc_bench.judges.whisper import Whisper
from statevc_bench.scores.metrics import CER, SIM, WER, Metric, Pooling
from statevc_bench.scores.text import ENGLISH, Edits, Reading, word_columns

Judge = AnyModel | OwnJudge


@dataclass(frozen=True)
class Trial:
    """One clip under one judge."""

    pair: Pair
    spoken: Utterance  # whose words the clip should say
    verdict: Any
    real: Sequence[Any]  # the judge's verdicts on `Measure.real_speech`, in its order
    edits: Callable[[str, str, Reading], Edits]


@dataclass(frozen=True)
class Measure(ABC):
    judge: Any  # a Model, or a user's class
    stage: ClassVar[str]  # under which run.json counts the judge's time

    @property
    @abstractmethod
    def metrics(self) -> list[Metric]: ...

    def judge_for(self, pair: Pair, spoken: Utterance) -> Judge:
        return self.judge  # type: ignore[no-any-return]

    def real_speech(self, pair: Pair, spoken: Utterance) -> list[Utterance]:
        """The recordings that the judge must hear besides the clip."""
        return []

    @abstractmethod
    def columns(self, trial: Trial) -> dict[str, Any]: ...


def cosine(a: Encoded, b: Encoded) -> float:
    x, y = (e["embedding"].astype(np.float64) for e in (a, b))
    scale = float(np.sqrt((x @ x) * (y @ y)))
    if not 0 < scale < np.inf:
        raise UserError("the speaker judge gave an embedding that is zero or not finite")
    return float(x @ y) / scale


@dataclass(frozen=True)
class Similarity(Measure):
    """The mean cosine to some real speech: by default, the pair's reference."""

    metric: Metric = SIM
    to: Callable[[Pair, Utterance], list[Utterance]] = lambda pair, _: [pair.reference]
    stage = "speaker"

    @property
    def metrics(self) -> list[Metric]:
        return [self.metric]

    def real_speech(self, pair: Pair, spoken: Utterance) -> list[Utterance]:
        return self.to(pair, spoken)

    def columns(self, trial: Trial) -> dict[str, Any]:
        cosines = [cosine(trial.verdict, real) for real in trial.real]
        return {self.metric.name: sum(cosines) / len(cosines) if cosines else None}


@dataclass(frozen=True)
class Transcript(Measure):
    """Errors against the corpus's text; without one, against the source's own transcript."""

    name: str = ""  # of a second recogniser
    reading: Reading = ENGLISH  # for speech that has no language of its own
    pooling: Pooling = "edits"
    stage = "asr"

    @property
    def metrics(self) -> list[Metric]:
        wer, cer = WER, CER
        if self.pooling == "utterances":
            wer, cer = (replace(metric, pooling="mean_percent") for metric in (WER, CER))
        if not self.name:
            return [wer, cer]
        columns = tuple(f"{column}_{self.name}" for column in WER.columns)
        meaning = f"WER with {self.name} as the recogniser"
        label = f"WER {self.name}"
        return [
            replace(wer, name=f"wer_{self.name}", label=label, columns=columns, meaning=meaning)
        ]

    def check(self, language: str) -> None:
        """Refuse a language that this recogniser or this normaliser would score wrongly."""
        speech = f"the speech is in {NAMES[language]}"
        if language != "en" and not isinstance(self.judge, Whisper):
            raise UserError(f"{speech}, but wav2vec2 knows only English")
        if language != "en" and self.reading.normaliser == "seedtts":
            raise UserError(
                f"{speech}, but of seed-tts-eval's scorers only the English one is here. "
                "Use judge.speaker=simo judge.recogniser=whisper-large-v3"
            )
        if language == "yue" and not self.judge.size.startswith("large-v3"):
            raise UserError(f"{speech}, which needs whisper-large-v3 or whisper-large-v3-turbo")

    def reading_of(self, spoken: Utterance) -> Reading:
        return (
            Reading(spoken.language, self.reading.normaliser) if spoken.language else self.reading
        )

    def judge_for(self, pair: Pair, spoken: Utterance) -> Judge:
        if spoken.language and isinstance(self.judge, Whisper):
            return _hearing(self.judge, spoken.language)
        return super().judge_for(pair, spoken)

    def real_speech(self, pair: Pair, spoken: Utterance) -> list[Utterance]:
        return [spoken] if spoken.text is None else []

    def columns(self, trial: Trial) -> dict[str, Any]:
        reading, text, heard = self.reading_of(trial.spoken), trial.spoken.text, trial.verdict
        wanted = trial.real[0] if text is None else reading.wanted(text)
        columns = word_columns(wanted, heard, reading, trial.edits(wanted, heard, reading))
        if self.name:
            return {f"{c}_{self.name}": columns[c] for c in ("wer", "hypothesis", *WER.columns)}
        return columns


@cache
def _hearing(whisper: Whisper, language: str) -> Whisper:
    return replace(whisper, language=language)


def check_languages(measures: Iterable[Measure], languages: Iterable[str]) -> None:
    for measure, language in itertools.product(measures, languages):
        if isinstance(measure, Transcript):
            measure.check(language)
