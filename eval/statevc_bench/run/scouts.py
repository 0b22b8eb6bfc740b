"""Trying each method on a few varied clips first, so that one that can't work stops early."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from statevc_bench.run.clips import Clip

HANDFUL = 5


def scouts_of(clips: Sequence[Clip]) -> dict[str, list[Clip]]:
    """For each method, a handful of its clips that share as few recordings as they can."""
    by_maker = defaultdict(list)
    for clip in clips:
        by_maker[clip.maker].append(clip)
    return {maker: _varied(own) for maker, own in by_maker.items() if len(own) > HANDFUL}


def _varied(clips: list[Clip]) -> list[Clip]:
    chosen: list[Clip] = []
    for step in range(HANDFUL):
        sources, references = {c.source for c in chosen}, {c.reference for c in chosen}
        taken, start = {c.key for c in chosen}, step * len(clips) // HANDFUL
        rest = (clip for clip in clips[start:] + clips[:start] if clip.key not in taken)
        chosen.append(min(rest, key=lambda c: (c.source in sources, c.reference in references)))
    return chosen


def common_cause(scouts: Sequence[Clip], failures: Mapping[str, str]) -> str | None:
    """The cause of which all the scouts failed, if there is one."""
    causes = [failures.get(clip.key, "") for clip in scouts]
    # A method's causes may differ in a shape. Those of files differ in the file, as they should.
    kinds = {re.sub(r"\d+", "0", cause) if scouts[0].method else cause for cause in causes}
    return causes[0] if len(kinds) == 1 and causes[0] else None
