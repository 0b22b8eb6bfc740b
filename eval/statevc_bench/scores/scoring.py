"""Which judges give a table its SIM and WER, and in which languages."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from statevc_bench.corpora.languages import NAMES, UNSPACED
from statevc_bench.corpora.pairs import Pair, Utterance
from statevc_bench.scores.metrics import CER, WER, Metric, Pooling
from statevc_bench.scores.text import Reading


@dataclass(frozen=True)
class Scoring:
    speaker: str  # as tables name the judge
    recogniser: str
    decoding: str
    reading: Reading  # for a source that has no language of its own
    pooling: Pooling
    is_protocol: bool  # whether these are the benchmark's own choices, apart from the language

    def language_of(self, spoken: Utterance) -> str:
        return spoken.language or self.reading.language

    def languages(self, pairs: Sequence[Pair]) -> set[str]:
        return {self.language_of(pair.source) for pair in pairs}

    def describe(self, languages: Collection[str]) -> dict[str, Any]:
        """For run.json. It is empty if the scores mean what the paper's do."""
        if self.is_protocol and {*languages} == {"en"}:
            return {}
        normaliser: str = self.reading.normaliser
        if {*languages} != {"en"}:
            normaliser = "mixed" if "en" in languages else "multilingual"
        return {
            "speaker": self.speaker,
            "recogniser": self.recogniser,
            "decoding": self.decoding,
            "normaliser": normaliser,
            "pooling": self.pooling,
            "languages": sorted(NAMES[code] for code in languages),
            "unspaced": sorted(NAMES[code] for code in languages if code in UNSPACED),
        }


def in_table_order(metrics: Sequence[Metric], languages: Collection[str]) -> list[Metric]:
    """CER comes before WER if none of the languages has spaces between its words."""
    if not UNSPACED.issuperset(languages):
        return list(metrics)
    by_name = {metric.name: metric for metric in metrics}
    swapped = {WER.name: by_name[CER.name], CER.name: by_name[WER.name]}
    return [swapped.get(metric.name, metric) for metric in metrics]
