"""From judges' verdicts to the columns of scores.csv. Nothing here runs a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from statevc.backbones.base import Encoded
from statevc.compute.runtime import AnyModel
from statevc.io.errors import UserError
from statevc_bench.corpora.pairs import Pair, Utterance
from statevc_bench.judges.own import OwnJudge
from statevc_bench.scores import text
from statevc_bench.scores.metrics import CER, SIM, WER, Metric

Judge = AnyModel | OwnJudge


@dataclass(frozen=True)
class Trial:
    """One clip under one judge."""

    pair: Pair
    spoken: Utterance  # whose words the clip should say
    verdict: Any
    real: Sequence[Any]  # the judge's verdicts on `Measure.real_speech`, in its order
    edits: Callable[[str, str], text.Edits]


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
    stage = "asr"

    @property
    def metrics(self) -> list[Metric]:
        if not self.name:
            return [WER, CER]
        columns = tuple(f"{column}_{self.name}" for column in WER.columns)
        meaning = f"WER with {self.name} as the recogniser"
        label = f"WER {self.name}"
        return [
            replace(WER, name=f"wer_{self.name}", label=label, columns=columns, meaning=meaning)
        ]

    def real_speech(self, pair: Pair, spoken: Utterance) -> list[Utterance]:
        return [spoken] if spoken.text is None else []

    def columns(self, trial: Trial) -> dict[str, Any]:
        wanted = trial.real[0] if trial.spoken.text is None else text.as_spoken(trial.spoken.text)
        columns = word_columns(wanted, trial.verdict, trial.edits(wanted, trial.verdict))
        if self.name:
            return {f"{c}_{self.name}": columns[c] for c in ("wer", "hypothesis", *WER.columns)}
        return columns


def word_columns(wanted: str, heard: str, counts: text.Edits) -> dict[str, Any]:
    return {
        "wer": 100 * counts["word_errors"] / counts["words"] if counts["words"] else None,
        "cer": 100 * counts["char_errors"] / counts["chars"] if counts["chars"] else None,
        "hypothesis": heard,
        "loops": int(text.loops(heard) and not text.loops(wanted)),
        **counts,
    }
