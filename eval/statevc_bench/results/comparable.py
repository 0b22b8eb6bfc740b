"""What must be the same in runs whose scores stand side by side."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from statevc_bench.corpora.recordings import same_audio
from statevc_bench.results.run import Run

_CONTENT = ["text", "source_seconds", "reference_seconds", "source_speaker", "reference_speaker"]
_CONTENT += ["language"]  # which only runs with other speech than English have
Facts = dict[str, Any]  # by what a message calls them. A fact that a run lacks contradicts nothing


def _common_facts(run: Run) -> Facts:
    record = run.record
    return {
        "protocol": record["protocol"],
        "stack": record["stack"],
        "backbone": record["config"]["stack"]["backbone"],
        "scoring": record.get("scoring") or {},
        "pair list": f"{record['pairs']['sha256_of_all'][:12]} ({record['pairs']['of']:,} pairs)",
        **{f"{name} judge": judge for name, judge in record["judges"].items() if name != "cer"},
        **{f"weights in {w['file']}": w["sha256"][:12] for w in record["weights"]},
    }


def differing_facts(runs: Sequence[Run], more_facts: Callable[[Run], Facts]) -> Iterator[str]:
    """A sentence for each difference in how the runs were scored, or in `more_facts`."""
    seen: dict[str, tuple[Any, Path]] = {}
    for run in runs:
        for name, value in (_common_facts(run) | more_facts(run)).items():
            other, where = seen.setdefault(name, (value, run.folder))
            if isinstance(value, dict) and isinstance(other, dict):
                differing = [key for key in other | value if other.get(key) != value.get(key)]
                other, value = ({key: d.get(key) for key in differing} for d in (other, value))
            if other != value:
                yield f"the {name} differs: {other} in {where}, {value} in {run.folder}"


def differing_pairs(runs: Sequence[Run], ids: pd.DataFrame) -> Iterator[str]:
    """A sentence for each difference in these pairs' texts, speakers or audio."""
    first, *others = frames = [ids.merge(run.pairs) for run in runs]
    for number, (run, theirs) in enumerate(zip(runs[1:], others, strict=True), 1):
        one, other = (
            own.reindex(columns=_CONTENT).astype(object).fillna("") for own in (first, theirs)
        )
        if (unequal := one.ne(other)).any(axis=None):
            column = str(unequal.any().idxmax())
            source = ids["source"][unequal[column]].iloc[0]
            yield f"the corpus differs: {column} of {source}'s pair, in {run.folder}"
        for role in ("source", "reference"):
            prints = [frame[f"{role}_fingerprint"] for frame in frames[: number + 1]]
            for id, *earlier, own in zip(ids[role], *prints, strict=True):
                if not all(same_audio(other, own) for other in earlier):
                    yield f"the audio of {id} differs, in {run.folder}"
                    break
