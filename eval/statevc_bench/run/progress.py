"""Progress with time left, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(title: str, total: int, done: int = 0) -> "tqdm[Any]":
    # A log file gets a line every half minute, not ten a second.
    interval = 0.5 if sys.stderr.isatty() else 30
    return tqdm(
        desc=title, total=total, initial=done, unit="clip", mininterval=interval, smoothing=0.02
    )
