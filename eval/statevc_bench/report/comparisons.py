"""Which differences between the systems of one table are real.

Marks, sentences and the tables of differences all ask here, so they can't contradict each other.
"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from statevc_bench.scores.metrics import Metric
from statevc_bench.scores.statistics import ALPHA, Estimate, holm

MAX_HOLM = 300  # comparisons. Holm's correction has to compute them all, and Bonferroni's doesn't
NEEDS_ALL = "needs all pairs"


@dataclass(frozen=True)
class Difference:
    """One system minus another."""

    metric: Metric
    estimate: Estimate
    p: float  # corrected
    needs_all_pairs: bool  # it isn't real on these pairs, but all of them could settle it

    @property
    def is_tested(self) -> bool:
        return self.estimate.margin is not None

    @property
    def is_real(self) -> bool:
        return self.p < ALPHA

    @property
    def verdict(self) -> str:
        if self.is_real:
            return (
                "better" if (self.estimate.value > 0) == self.metric.higher_is_better else "worse"
            )
        if not self.is_tested:
            return "not tested"
        return NEEDS_ALL if self.needs_all_pairs else "too close"


class Comparisons:
    """A family of tests for each metric: every two rivals, and the `others` pairs of systems.

    A best system is picked after looking, so a correction for its own comparisons alone would
    call too many leads real.
    """

    def __init__(
        self,
        difference: Callable[[Metric, str, str], Estimate],
        on_all_pairs: Callable[[Metric, str, str], Estimate | None],
        rivals: Iterable[list[str]],
        others: Iterable[tuple[str, str]],
    ) -> None:
        self._difference, self._on_all_pairs = difference, on_all_pairs
        among = (pair for group in rivals for pair in itertools.combinations(group, 2))
        self._pairs = sorted({(min(a, b), max(a, b)) for a, b in (*among, *others) if a != b})
        self._corrected: dict[str, dict[tuple[str, str], float]] = {}

    @property
    def count(self) -> int:
        return len(self._pairs)

    @property
    def correction(self) -> str:
        return "Holm" if self.count <= MAX_HOLM else "Bonferroni"

    def of(self, metric: Metric, system: str, other: str) -> Difference:
        estimate = self._difference(metric, system, other)
        bonferroni = min(estimate.p * max(self.count, 1), 1)
        p = self._holm(metric).get((min(system, other), max(system, other)), bonferroni)
        could_settle = False
        if p >= ALPHA and estimate.p < 1 and (full := self._on_all_pairs(metric, system, other)):
            could_settle = full.p < ALPHA
        return Difference(metric, estimate, p, could_settle)

    def _holm(self, metric: Metric) -> dict[tuple[str, str], float]:
        if metric.name not in self._corrected:
            pairs = self._pairs if self.count <= MAX_HOLM else []
            gaps = {pair: self._difference(metric, *pair) for pair in pairs}
            tested = {pair: gap.p for pair, gap in gaps.items() if gap.margin is not None}
            self._corrected[metric.name] = dict(zip(tested, holm([*tested.values()]), strict=True))
        return self._corrected[metric.name]
