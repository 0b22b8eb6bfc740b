"""Which differences between the systems of one table are real.

Marks, sentences and the tables of differences all ask here, so they can't contradict each other.
"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from statevc_bench.scores.metrics import Metric
from statevc_bench.scores.statistics import ALPHA, Estimate, holm

MAX_HOLM = 300  # comparisons. Holm's correction has to compute them all, and Bonferroni's doesn't
Gaps = Callable[[Metric, str, str], Estimate]  # the first system minus the second


class Verdict(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    TOO_CLOSE = "too close"
    NEEDS_ALL = "needs all pairs"  # not real on a subset, but it could be on the full set
    TOO_CLOSE_FOR_ALL = "too close for all pairs"  # at this size, not even there
    UNTESTED = "not tested"


@dataclass(frozen=True)
class Difference:
    """One system minus another."""

    metric: Metric
    estimate: Estimate
    p: float  # corrected
    verdict: Verdict

    @property
    def is_tested(self) -> bool:
        return self.verdict != Verdict.UNTESTED

    @property
    def is_real(self) -> bool:
        return self.verdict in (Verdict.BETTER, Verdict.WORSE)


class _Family:
    """Tests between these pairs of systems, whose p-values are corrected together."""

    def __init__(self, gaps: Gaps, pairs: list[tuple[str, str]]) -> None:
        self._gaps, self._pairs = gaps, pairs
        self._by_holm: dict[str, dict[tuple[str, str], float]] = {}

    def p(self, metric: Metric, system: str, other: str) -> float:
        if metric.name not in self._by_holm:
            pairs = self._pairs if len(self._pairs) <= MAX_HOLM else []
            gaps = {pair: self._gaps(metric, *pair) for pair in pairs}
            tested = {pair: gap.p for pair, gap in gaps.items() if gap.margin is not None}
            self._by_holm[metric.name] = dict(zip(tested, holm([*tested.values()]), strict=True))
        bonferroni = min(self._gaps(metric, system, other).p * max(len(self._pairs), 1), 1)
        return self._by_holm[metric.name].get((min(system, other), max(system, other)), bonferroni)


class Comparisons:
    """A family of tests for each metric: every two rivals, and the `others` pairs of systems.

    A best system is picked after looking, so a correction for its own comparisons alone would
    call too many leads real.
    """

    def __init__(
        self,
        gaps: Gaps,
        rivals: Iterable[list[str]],
        others: Iterable[tuple[str, str]],
        full_set: int | None,
    ) -> None:
        """`full_set` is the number of all pairs, if the run has only some of them."""
        among = (pair for group in rivals for pair in itertools.combinations(group, 2))
        pairs = sorted({(min(a, b), max(a, b)) for a, b in (*among, *others) if a != b})
        self.count = len(pairs)
        self.correction = "Holm" if self.count <= MAX_HOLM else "Bonferroni"
        self._gaps, self._full_set = gaps, full_set
        self._now, self._at_best = _Family(gaps, pairs), _Family(self._on_full_set, pairs)

    def of(self, metric: Metric, system: str, other: str) -> Difference:
        gap, p = self._gaps(metric, system, other), self._now.p(metric, system, other)
        if gap.margin is None:
            verdict = Verdict.UNTESTED
        elif p < ALPHA:
            better = (gap.value > 0) == metric.higher_is_better
            verdict = Verdict.BETTER if better else Verdict.WORSE
        elif not (self._full_set and gap.pair_variance):  # which ratings and EER don't have
            verdict = Verdict.TOO_CLOSE
        elif self._at_best.p(metric, system, other) < ALPHA:
            verdict = Verdict.NEEDS_ALL
        else:
            verdict = Verdict.TOO_CLOSE_FOR_ALL
        return Difference(metric, gap, p, verdict)

    def _on_full_set(self, metric: Metric, system: str, other: str) -> Estimate:
        """The same difference, with the narrowest interval that the full set could give it."""
        gap = self._gaps(metric, system, other)
        return gap.at_best(self._full_set or gap.count)
