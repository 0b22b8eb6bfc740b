"""Estimates with 95% intervals, from a jackknife that drops one speaker at a time from both roles.

Pairs share sentences and voices, so a standard error over pairs would be too small.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtri, stdtr, stdtrit

from statevc_bench.scores.metrics import WER, Metric, Values

Mask = NDArray[np.bool_]
MIN_PAIRS, MIN_SPEAKERS = 100, 10
MIN_FINISHED = 90  # of those pairs, so that a few failures don't remove an interval
ALPHA, POWER = 0.05, 0.8


@dataclass(frozen=True)
class Estimate:
    value: float  # NaN if there is nothing to estimate it from
    count: int  # of pairs, or of listeners
    standard_error: float | None = None  # None: too little data for an interval
    degrees: float = 0
    pair_variance: float = 0.0  # the figure's variance if the pairs were independent
    speakers: int = 0

    @cached_property
    def margin(self) -> float | None:
        """Half the width of the 95% interval."""
        return self._times_error(1 - ALPHA / 2)

    @property
    def detectable(self) -> float | None:
        """The smallest true difference that this much data would show four times in five."""
        return None if self.margin is None else self.margin + (self._times_error(POWER) or 0)

    def at_best(self, pairs: int) -> "Estimate":
        """This difference, as certain as so many pairs of the same speakers could make it.

        More pairs reduce only the variance over pairs. What the speakers add stays, and is taken
        at the low end of its own interval.
        """
        if not (self.standard_error and self.pair_variance):
            return self
        jackknife = self.standard_error**2 + self.pair_variance
        lowest = jackknife * (self.speakers - 1) / chdtri(self.speakers - 1, ALPHA / 2)
        variance = max(lowest - 2 * self.pair_variance, 0) + self.pair_variance * self.count / pairs
        return Estimate(self.value, pairs, variance**0.5, self.speakers - 1)

    @property
    def p(self) -> float:
        """The two-sided p-value against 0."""
        if not self.standard_error:
            return 0.0 if self.standard_error == 0 and self.value else 1.0
        return float(2 * stdtr(self.degrees, -abs(self.value) / self.standard_error))

    def columns(self, name: str, floor: float = -np.inf) -> dict[str, float]:
        """The value and its interval's ends, as CSV files hold them."""
        margin = np.nan if self.margin is None else self.margin
        low = float(np.maximum(self.value - margin, floor))
        return {name: self.value, f"{name}_low": low, f"{name}_high": self.value + margin}

    def _times_error(self, quantile: float) -> float | None:
        error = self.standard_error
        return None if error is None else float(stdtrit(self.degrees, quantile)) * error


def jackknife_variance(replicates: Values) -> float:
    return float((len(replicates) - 1) * replicates.var())


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of any false finding among them is at most α."""
    order = np.argsort(p_values)
    scaled = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [float(p) for p in np.minimum(scaled, 1)[np.argsort(order)]]


def equal_error_rate(impostors: Values, genuine: Values) -> float:
    """In percent: where the share of impostors accepted meets that of genuine trials refused."""
    if not len(impostors):
        return np.nan
    thresholds = np.append(np.unique(np.concatenate([impostors, genuine])), np.inf)
    accepted = 1 - np.searchsorted(np.sort(impostors), thresholds) / len(impostors)
    refused = np.searchsorted(np.sort(genuine), thresholds) / len(genuine)
    return 100 * float(np.interp(0, refused - accepted, refused))


def _shares(metric: Metric, values: Values) -> Values:
    """How far each pair pulls the figure from where it is."""
    above, below = metric.terms(values)
    shares: Values = (above - below * above.sum() / below.sum()) / below.sum()
    return shares


class Estimator:
    """A run's scores by system, in the order of its pairs."""

    def __init__(self, pairs: pd.DataFrame, scores: pd.DataFrame) -> None:
        speakers = pairs[["source_speaker", "reference_speaker"]].to_numpy(dtype=object)
        codes, names = pd.factorize(speakers.ravel())
        self._source, self._reference = codes.reshape(-1, 2).T
        self._speakers = len(names)
        self.labelled = "" not in names
        ids = ["source", "reference"]
        self._position = pd.MultiIndex.from_frame(pairs[ids]).get_indexer(
            pd.MultiIndex.from_frame(scores[ids])
        )
        self._rows = scores.groupby("system", sort=False).indices
        self._scores, self._count = scores, len(pairs)
        self._rates: dict[Hashable, Values] = {}

    def column(self, system: str, name: str) -> Values:
        """One value per pair; NaN where the pair failed."""
        rows, values = self._rows[system], np.full(self._count, np.nan)
        values[self._position[rows]] = self._scores[name].to_numpy(dtype=float)[rows]
        return values

    def failed(self, system: str) -> int:
        return int(np.isnan(self.column(system, "sim")).sum())

    def summary(self, system: str, metrics: Sequence[Metric]) -> dict[str, float]:
        row: dict[str, float] = {"pairs": self._count - self.failed(system)}
        for metric in metrics:
            row |= self.estimate(metric, system).columns(metric.name, metric.floor)
        wer = next((metric for metric in metrics if metric.name == WER.name), WER)
        return row | {
            "failed": self.failed(system),
            "looping": int((self.column(system, "loops") > 0).sum()),
            "clipped": int((self.column(system, "clipped") > 0).sum()),
            "wer_without_loops": self.without_loops(system, wer).value,
        }

    def without_loops(self, system: str, metric: Metric = WER) -> Estimate:
        return self.estimate(metric, system, self.column(system, "loops") == 0)

    def estimate(self, metric: Metric, system: str, where: Mask | None = None) -> Estimate:
        return self.contrast(metric, {system: 1}, where)

    def difference(
        self, metric: Metric, system: str, other: str, where: Mask | None = None
    ) -> Estimate:
        """`system` minus `other`, on the pairs that both finished."""
        return self.contrast(
            metric, {system: 0} if system == other else {system: 1, other: -1}, where
        )

    def contrast(
        self, metric: Metric, weights: dict[str, float], where: Mask | None = None
    ) -> Estimate:
        """A weighted sum of systems' figures, on the pairs that all of them finished."""
        columns = {s: np.stack([self.column(s, c) for c in metric.columns]) for s in weights}
        asked = np.ones(self._count, bool) if where is None else where
        used = asked & ~np.isnan(np.concatenate([*columns.values()])).any(0)
        source, reference = self._source[used], self._reference[used]
        # The figure without each speaker in turn, and last with them all.
        figures = np.zeros(self._speakers + 1)
        for system, weight in weights.items():
            if metric.pooling == "eer":
                figures += weight * self._error_rates(columns[system], used)
            else:
                figures += weight * self._pool(metric, columns[system][:, used], source, reference)
        present = np.union1d(source, reference)
        count, replicates = int(used.sum()), figures[present]
        enough = asked.sum() >= MIN_PAIRS and count >= MIN_FINISHED and len(present) >= MIN_SPEAKERS
        if not (self.labelled and enough and np.isfinite(replicates).all()):
            return Estimate(float(figures[-1]), count)
        variance = jackknife = jackknife_variance(replicates)
        degrees, over_pairs = len(present) - 1.0, 0.0
        if metric.pooling != "eer":
            shares = [
                w * _shares(metric, columns[system][:, used]) for system, w in weights.items()
            ]
            over_pairs = float(np.square(np.sum(shares, axis=0)).sum() * count / (count - 1))
        # The jackknife counts a pair's own noise twice, once for each of its speakers. One system's
        # error rate is too skewed to spare that width.
        if metric.pooling == "mean" or len(weights) > 1:
            variance = max(jackknife - over_pairs, over_pairs)
        if variance < jackknife:  # what is left is less certain (Satterthwaite)
            degrees *= (variance / jackknife) ** 2
        return Estimate(float(figures[-1]), count, variance**0.5, degrees, over_pairs, len(present))

    def _error_rates(self, values: Values, used: Mask) -> Values:
        """Like `_pool`, for the EER. It takes long, and every comparison asks for it again."""
        if (key := (values.tobytes(), used.tobytes())) not in self._rates:
            self._rates[key] = np.array(
                [
                    equal_error_rate(
                        *values[:, used & (self._source != i) & (self._reference != i)]
                    )
                    for i in range(self._speakers + 1)
                ]
            )
        return self._rates[key]

    def _pool(
        self, metric: Metric, values: Values, source: NDArray[np.intp], reference: NDArray[np.intp]
    ) -> Values:
        slots = self._speakers + 1

        def sums(x: Values) -> Values:
            own = np.bincount(source, x, slots) + np.bincount(
                reference, x * (reference != source), slots
            )
            total: Values = x.sum() - own
            return total

        above, below = map(sums, metric.terms(values))
        return np.asarray(np.divide(above, below, out=np.full(slots, np.nan), where=below > 0))
