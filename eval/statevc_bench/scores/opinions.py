"""Mean opinion scores from a run's ratings, with intervals over both listeners and pairs."""

from functools import cache

import numpy as np
import pandas as pd

from statevc.io.wording import counted
from statevc_bench.scores.metrics import Metric
from statevc_bench.scores.statistics import Estimate, jackknife_variance

N_MOS = Metric("n_mos", "N-MOS", True, "mean", ("naturalness",), 2)
S_MOS = Metric("s_mos", "S-MOS", True, "mean", ("similarity",), 2)
MOS_METRICS = [N_MOS, S_MOS]
SCALES = {"naturalness": 5, "similarity": 4}  # each runs from 1 to this
TEXT_COLUMNS = ("study", "listener", "system", "source", "reference", "scale")
REAL_SPEECH = ("source", "target")  # rated as hidden anchors, whether or not a run has those rows
LISTENER = ["study", "listener"]
MIN_CLUSTERS = 5  # listeners, and pairs


class Opinions:
    def __init__(self, ratings: pd.DataFrame) -> None:
        """`ratings` has TEXT_COLUMNS, `score`, and `counted`: 0 for a listener who is left out."""
        kept = ratings[ratings["counted"] > 0]
        self._groups = dict(iter(kept.groupby(["scale", "system"])))
        self._totals = cache(self._sum_up)
        listeners = kept.groupby(LISTENER).ngroups
        pairs = len(kept[["source", "reference"]].drop_duplicates())
        left_out = ratings.groupby(LISTENER).ngroups - listeners
        self.note = (
            f"N-MOS and S-MOS are from {counted(listeners, 'listener')} on "
            f"{counted(pairs, 'pair')}; {left_out} more left out by the attention rule. Their "
            f"95% intervals are over both listeners and pairs, and need {MIN_CLUSTERS} of each."
        )

    def estimate(self, metric: Metric, system: str) -> Estimate:
        return self._contrast(metric, {system: 1})

    def difference(self, metric: Metric, system: str, other: str) -> Estimate:
        return self._contrast(metric, {system: 0} if system == other else {system: 1, other: -1})

    def _contrast(self, metric: Metric, weights: dict[str, float]) -> Estimate:
        """A weighted sum of mean ratings, or NaN if a system has none.

        Its variance is the sum of a jackknife over listeners and one over pairs.
        """
        keys = [(metric.columns[0], system) for system in weights]
        if not all(key in self._groups for key in keys):
            return Estimate(np.nan, 0)
        factors = np.array([*weights.values()])
        value = float(factors @ [self._groups[key]["score"].mean() for key in keys])
        by_listener, by_pair = zip(*map(self._totals, keys), strict=True)
        listeners, fewest = min(map(len, by_listener)), min(map(len, by_listener + by_pair))
        if fewest < MIN_CLUSTERS:
            return Estimate(value, listeners)
        variance = 0.0
        for clusters in (by_listener, by_pair):
            joined = pd.concat(clusters, axis=1).fillna(0).to_numpy(float)
            rest = joined.sum(0) - joined  # [clusters, a sum and a size for each system]
            variance += jackknife_variance(rest[:, 0::2] / rest[:, 1::2] @ factors)
        return Estimate(value, listeners, variance**0.5, fewest - 1)

    def _sum_up(self, key: tuple[str, str]) -> list[pd.DataFrame]:
        ratings = self._groups[key]
        return [
            ratings.groupby(by)["score"].agg(["sum", "size"])
            for by in (LISTENER, ["source", "reference"])
        ]
