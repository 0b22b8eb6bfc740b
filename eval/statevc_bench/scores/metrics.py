"""A metric: how the columns of scores.csv pool into one figure."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Pooling = Literal["edits", "utterances"]  # of error rates, as `judge.pooling` names it


@dataclass(frozen=True)
class Metric:
    name: str  # its column in summary.csv
    label: str
    higher_is_better: bool
    # mean: of the first column. percent: the first column's sum over the second's.
    # mean_percent: the mean of that ratio, over the pairs whose second column isn't 0.
    # eer: the equal error rate between the first column and the second, genuine, one.
    pooling: Literal["mean", "percent", "mean_percent", "eer"]
    columns: tuple[str, ...]
    digits: int
    meaning: str = ""  # for a metric that isn't the paper's

    @property
    def floor(self) -> float:
        """Where its interval stops, since no error rate is negative."""
        return -np.inf if self.pooling == "mean" else 0

    def terms(self, values: Values) -> tuple[Values, Values]:
        """From [columns, pairs] to two terms per pair. The figure is the ratio of their sums."""
        if self.pooling == "percent":
            return 100 * values[0], values[1]
        if self.pooling == "mean_percent":
            has_rate = (values[1] > 0).astype(np.float64)
            return 100 * has_rate * values[0] / np.maximum(values[1], 1), has_rate
        return values[0], np.ones_like(values[0])


SIM = Metric("sim", "SIM", True, "mean", ("sim",), 4)
WER = Metric("wer", "WER", False, "percent", ("word_errors", "words"), 2)
CER = Metric("cer", "CER", False, "percent", ("char_errors", "chars"), 2)
PAPER_METRICS = [SIM, WER, CER]
