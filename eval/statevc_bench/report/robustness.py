"""How each system's scores change with a condition, from a run for each level."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from statevc.io.errors import UserError, raise_all
from statevc_bench.report.analysis import Analysis
from statevc_bench.report.departures import level_name, levels
from statevc_bench.report.table import Cell, Table, heading
from statevc_bench.results.publishing import publish_files
from statevc_bench.results.run import Run
from statevc_bench.results.tabular import write_table
from statevc_bench.scores.statistics import Estimator

ROBUSTNESS_FILES = [f"robustness.{end}" for end in ("csv", "md", "tex", "png", "pdf")]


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
        self.first = self.baseline or next(iter(found.values()))
        self.systems = {name: own for run in runs for name, own in run.systems.items()}
        self.metrics = runs[0].metrics[:2]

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


def write_robustness(runs: Sequence[Run], folder: Path) -> str:
    """Write ROBUSTNESS_FILES, and return the table as text."""
    from statevc_bench.report.robustness_plot import draw

    series = Series(runs)
    table, frame = _tabulate(series)
    with publish_files(folder, [run.record["id"] for run in runs]) as staging:
        write_table(frame, staging / "robustness.csv")
        (staging / "robustness.md").write_text(table.markdown(), "utf-8")
        (staging / "robustness.tex").write_text(table.latex(), "utf-8")
        draw(series, staging / "robustness")
    return f"{table.plain()}\nThe plot is {folder / 'robustness.png'}"


def _tabulate(series: Series) -> tuple[Table, pd.DataFrame]:
    baseline, lines = series.baseline, []
    table = Table("Robustness", ["Method", *map(heading, series.metrics)])
    table.header += [f"Δ{metric.label}" for metric in series.metrics if baseline]
    for title, analysis in series.steps():
        table.rows.append(title[0].upper() + title[1:])
        run = analysis.results
        for line in run.summary.to_dict("records"):
            name = line["system"]
            failed = f" ({line['failed']:,} failed)" if line["failed"] else ""
            cells = [Cell(run.systems[name].label + failed)]
            cells += [Cell.of(analysis.estimate(metric, name), metric) for metric in series.metrics]
            if baseline and analysis is not baseline and name in baseline.systems:
                both = _side_by_side(name, run, baseline.results)
                for metric in series.metrics:
                    change = both.difference(metric, "this", "baseline")
                    cells.append(Cell.of(change, metric, signed=True))
                    line.update(change.columns(f"{metric.name}_change").items())
            table.rows.append(cells + [Cell()] * (len(table.header) - len(cells)))
            lines.append({key: levels(run.record).get(key) for key in series.varied} | line)
    noises = {own.record.get("condition", {}).get("noise") for _, own in series.steps()} - {None}
    table.notes = [f"{series.first.setting}.", *series.first.caveats, series.first.interval_note]
    table.notes += ["Δ: the change from the baseline, on the same pairs."] if baseline else []
    table.notes += [f"The noise is {noise}." for noise in noises]
    table.notes.append("SIM is always to the whole, clean reference.")
    return table, pd.DataFrame(lines)


def _side_by_side(system: str, run: Run, baseline: Run) -> Estimator:
    scores = [
        own.scores[own.scores["system"] == system].assign(system=name)
        for name, own in (("this", run), ("baseline", baseline))
    ]
    return Estimator(run.pairs, pd.concat(scores, ignore_index=True))
