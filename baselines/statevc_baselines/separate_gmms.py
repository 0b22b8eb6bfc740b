"""Table 2's variants of StateVC with a mixture per utterance. No code was released for them."""

from concurrent.futures import Executor
from typing import Literal

from statevc.features import FramePair
from statevc.io.settings import settings
from statevc.method import StateVC, Transform
from statevc.states import States, smooth


@settings
class SeparateGmms(StateVC):
    """Fit each side's states apart, then pair them by index or by the least distance of means."""

    transform: Transform = "block"
    matching: Literal["index", "hungarian"] = "hungarian"

    def start(self, pair: FramePair, pool: Executor) -> None:
        for side in ("source", "reference"):
            self.mixtures(pair, side).start(self.k_max, self.n_min, pool)

    def fit_states(self, pair: FramePair) -> States:
        from scipy.optimize import linear_sum_assignment

        sides = self.mixtures(pair, "source"), self.mixtures(pair, "reference")
        k = min(side.select(self.k_max, self.n_min).k for side in sides)
        source, reference = (side.fit(k) for side in sides)
        if source is None or reference is None:
            source, reference = (side.select(1, self.n_min) for side in sides)
        posteriors = reference.posteriors
        if self.matching == "hungarian":
            cost = ((source.means[:, None] - reference.means[None]) ** 2).sum(-1)
            posteriors = posteriors[:, linear_sum_assignment(cost)[1]]
        window = self.smooth_window
        return States(smooth(source.posteriors, window), smooth(posteriors, window))
