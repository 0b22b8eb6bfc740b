"""How much work a clip is, and batches that end often enough for a kill to lose little."""

import bisect
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from functools import cache

from statevc.compute.batching import batches
from statevc_bench.corpora.recordings import seconds_of
from statevc_bench.run.clips import Clip

# Whisper hears 30 s whatever the clip's length, which costs about as much as vocoding 6 s.
FIXED_COST = 6.0
CLIP_SECONDS = 30  # a longer clip counts as several in a batch
BATCH_SECONDS = 25  # of wall time; with the store's FLUSH_SECONDS, under a minute
FIRST_COST = 60  # of the first batch, while the pace is unknown: about four clips


def cost(seconds: float) -> float:
    """The work on a clip of this length, in seconds of audio to vocode."""
    return seconds + FIXED_COST


def paced(clips: Sequence[Clip], most: int, step: int = 1) -> Iterator[list[Clip]]:
    """Yield batches of up to `most` clips; fewer, if they'd be too slow at the last one's pace.

    `step` clips take no longer than one, so a batch is filled up to a multiple of that.
    """
    seconds, allowed = cache(seconds_of), float(FIRST_COST)
    for rest in batches(clips, lambda clip: max(seconds(clip.source) / CLIP_SECONDS, 1), most):
        while rest:
            totals = list(itertools.accumulate(cost(seconds(clip.source)) for clip in rest))
            fitting = max(bisect.bisect(totals, allowed), 1)
            count = math.ceil(len(rest) / math.ceil(len(rest) / fitting))  # 8 and 8, not 15 and 1
            count = min(math.ceil(count / step) * step, len(rest))
            batch, rest, started = rest[:count], rest[count:], time.perf_counter()
            yield batch
            allowed = totals[count - 1] * BATCH_SECONDS / (time.perf_counter() - started)
