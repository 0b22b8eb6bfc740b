"""Mean opinion scores from a run's ratings, with intervals over both listeners and pairs."""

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
        listeners = kept.groupby(LISTENER).ngroups
        pairs = len(kept[["source", "reference"]].drop_duplicates())
        left_out = ratings.groupby(LISTENER).ngroups - listeners
        self.note = (
            f"N-MOS (1 to 5) and S-MOS (1 to 4): {counted(listeners, 'listener')} on "
            f"{counted(pairs, 'pair')}; {left_out} more left out by the attention rule. Their "
            f"95% intervals are over both listeners and pairs, and need {MIN_CLUSTERS} of each."
        )

    def estimate(self, metric: Metric, system: str) -> Estimate | None:
        """The mean rating. Its variance sums a jackknife over listeners and one over pairs."""
        if (ratings := self._groups.get((metric.columns[0], system))) is None:
            return None
        score = ratings["score"]
        clusters = [
            ratings.groupby(by)["score"].agg(["sum", "size"])
            for by in (LISTENER, ["source", "reference"])
        ]
        mean, listeners, fewest = float(score.mean()), len(clusters[0]), min(map(len, clusters))
        if fewest < MIN_CLUSTERS:
            return Estimate(mean, listeners)
        variance = sum(
            jackknife_variance(np.asarray((score.sum() - c["sum"]) / (len(score) - c["size"])))
            for c in clusters
        )
        return Estimate(mean, listeners, variance**0.5, fewest - 1)
