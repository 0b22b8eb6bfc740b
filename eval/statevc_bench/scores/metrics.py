"""A metric: how the columns of scores.csv pool into one figure."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    name: str  # its column in summary.csv
    label: str
    higher_is_better: bool
    # mean: of the first column. percent: the first column's sum over the second's.
    # eer: the equal error rate between the first column and the second, genuine, one.
    pooling: Literal["mean", "percent", "eer"]
    columns: tuple[str, ...]
    digits: int
    meaning: str = ""  # for a metric that isn't the paper's


SIM = Metric("sim", "SIM", True, "mean", ("sim",), 4)
WER = Metric("wer", "WER", False, "percent", ("word_errors", "words"), 2)
CER = Metric("cer", "CER", False, "percent", ("char_errors", "chars"), 2)
