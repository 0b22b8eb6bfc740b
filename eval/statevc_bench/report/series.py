"""Runs that differ in their condition alone, and so can share a robustness plot."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from statevc.io.errors import UserError, raise_all
from statevc_bench.report.analysis import Analysis
from statevc_bench.report.departures import level_name, levels
from statevc_bench.results.run import Run


class Series:
    """Runs that share a baseline, and of which each adds one level of one condition to it."""

    def __init__(self, runs: Sequence[Run]) -> None:
        _check_comparable(runs)
        shared = set.intersection(*({*levels(run.record).items()} for run in runs))
        found: dict[tuple[tuple[str, float], ...], Analysis] = {}
        for run in runs:
            own = tuple(levels(run.record).items() - shared)
            if len(own) > 1:
                raise UserError(f"{run.folder}: differs from the other runs in two conditions")
            if own in found:
                raise UserError(f"{run.folder}: has another run's condition; join those two first")
            found[own] = Analysis(run)
        self.baseline = found.pop((), None)
        self.varied: dict[str, dict[float, Analysis]] = {}  # by condition and level
        for ((key, level),), analysis in sorted(found.items(), key=lambda item: item[0]):
            self.varied.setdefault(key, {})[level] = analysis
        # For what tables say of all the runs: the first, with only the levels that they share.
        common = runs[0].record | {"condition": dict(shared)}
        self.common = Analysis(replace(runs[0], record=common))
        self.systems = {name: own for run in runs for name, own in run.systems.items()}
        self.metrics = runs[0].metrics[:2]

    def name(self, system: str) -> str:
        return next(run.name(system) for _, run in self.steps() if system in run.systems)

    def steps(self) -> list[tuple[str, Analysis]]:
        """Each run with its title: the baseline, and then every condition from easy to hard."""
        first = [("Baseline", self.baseline)] if self.baseline else []
        return first + [
            (level_name(key, level), own[level])
            for key, own in self.varied.items()
            for level in reversed(own)
        ]


def _check_comparable(runs: Sequence[Run]) -> None:
    problems, seen = [], dict[str, tuple[object, Path]]()
    for run in runs:
        record = run.record
        facts = {key: record.get(key) or None for key in ("protocol", "stack", "scoring")}
        facts |= {"pairs": record["pairs"]["sha256"], "backbone": record["config"]["stack"]}
        facts |= {f"{m.name} judge": record["judges"].get(m.name) for m in run.metrics[:2]}
        facts["texts"] = [*run.pairs["text"]]
        facts |= {own["file"]: own["sha256"] for own in record["weights"]}
        facts |= {
            f"settings of {name}": (own.builtin, own.changes)
            for name, own in run.systems.items()
            if own.is_repeatable
        }
        if noise := record.get("condition", {}).get("noise_files"):
            facts["noise"] = noise
        for name, value in facts.items():
            other, where = seen.setdefault(name, (value, run.folder))
            if other != value:
                problems.append(f"{where} and {run.folder} differ in their {name}")
    raise_all(["these runs can't share a robustness plot:", *problems] if problems else [])
