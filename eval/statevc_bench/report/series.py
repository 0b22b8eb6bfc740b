"""Runs that differ in their condition alone, and so can share a robustness plot."""

from collections.abc import Sequence
from dataclasses import replace

from statevc.io.errors import UserError, raise_all
from statevc_bench.report.analysis import Analysis
from statevc_bench.report.departures import level_name, levels
from statevc_bench.results.comparable import Facts, differing_facts, differing_pairs
from statevc_bench.results.run import Run, score_warnings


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
        common = runs[0].record | {"condition": dict(shared), "left_out": score_warnings(runs)}
        common["precision"] = [own for run in runs for own in run.record.get("precision", [])]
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


def _facts(run: Run) -> Facts:
    facts: Facts = {"choice of pairs": run.record["pairs"]["sha256"][:12]}
    for name, system in run.systems.items():
        if system.is_repeatable:
            facts[f"method of {name}"] = {"class": system.builtin, **system.changes}
    if noise := run.record.get("condition", {}).get("noise_files"):
        facts["noise"] = noise
    return facts


def _check_comparable(runs: Sequence[Run]) -> None:
    ids = runs[0].pairs[["source", "reference"]]
    if problems := [*differing_facts(runs, _facts)] or [*differing_pairs(runs, ids)]:
        raise_all(["these runs can't share a robustness plot:", *problems])
