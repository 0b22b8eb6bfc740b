"""The columns of an output's table, as its layout asks for them."""

from dataclasses import dataclass, field, replace

from statevc_bench.report.analysis import Analysis, is_rated
from statevc_bench.report.table import TIE, Cell, heading, number
from statevc_bench.report.terms import defined
from statevc_bench.results.layout import Column, Output
from statevc_bench.scores.metrics import Metric
from statevc_bench.scores.opinions import MOS_METRICS
from statevc_bench.scores.statistics import Estimate

_SPEEDS = {
    "rtf": Metric(
        *("rtf", "RTF", False, "mean", (), 3),
        "seconds to convert one second of speech, one pair at a time and without loading",
    ),
    "memory_gb": Metric("memory_gb", "Memory (GB)", False, "mean", (), 2, "peak of main memory"),
}


@dataclass
class Filled:
    heading: str
    latex: str
    cells: list[Cell]  # one for each row of each part
    notes: list[str] = field(default_factory=list)


def columns_of(analysis: Analysis, output: Output) -> list[Column]:
    names = [metric.name for metric in analysis.main_metrics]
    if output.listeners or analysis.has_ratings(output):
        names += [metric.name for metric in MOS_METRICS]
    if analysis.record.get("speed"):
        names += _SPEEDS
    return output.columns or [*map(Column, names)]


def metrics_of(analysis: Analysis, output: Output) -> list[Metric]:
    """The judges' and listeners' metrics among the output's columns."""
    names = (column.name for column in columns_of(analysis, output) if column.name not in _SPEEDS)
    return [as_shown(analysis.metrics[name], output) for name in names]


def as_shown(metric: Metric, output: Output) -> Metric:
    """With the label and digits that the layout gives it."""
    column = next((own for own in output.columns if own.name == metric.name), Column(""))
    digits = metric.digits if column.digits is None else column.digits
    return replace(metric, label=column.label or metric.label, digits=digits)


def figure(estimate: Estimate, metric: Metric, output: Output) -> Cell:
    cell = Cell.of(estimate, metric)
    return cell if output.intervals else replace(cell, margin="")


def fill(analysis: Analysis, output: Output, column: Column) -> Filled:
    metric = as_shown((analysis.metrics | _SPEEDS)[column.name], output)
    cells, notes = (_speeds if column.name in _SPEEDS else _scores)(analysis, output, metric)
    notes = [defined(metric), *notes] if any(cell.text for cell in cells) else []
    return Filled(heading(metric), column.latex, cells, notes)


def _scores(analysis: Analysis, output: Output, metric: Metric) -> tuple[list[Cell], list[str]]:
    """The best in bold, and those that can't be told from it marked."""
    cells = []
    for part in output.parts:
        rivals = part.rows if output.rank_within_parts else output.rows
        ranking = analysis.ranking(output, metric, rivals if analysis.races(output) else [])
        for row in part.rows:
            estimate = analysis.estimate(metric, row.system)
            cell = figure(estimate, metric, output)
            cell = replace(cell, bold=row.system in ranking.best)
            cell = replace(cell, mark=TIE) if row.system in ranking.ties else cell
            cells.append(Cell() if is_rated(metric) and not estimate.count else cell)
    return cells, [analysis.opinions.note] if analysis.opinions and is_rated(metric) else []


def _speeds(analysis: Analysis, output: Output, metric: Metric) -> tuple[list[Cell], list[str]]:
    """Only times from one machine are ranked."""
    speeds = analysis.record.get("speed", {})
    timed = {row.system: speeds[row.system] for row in output.rows if row.system in speeds}
    machines = list(dict.fromkeys(speed["hardware"] for speed in timed.values()))
    marks = {own: f"({i})" if len(machines) > 1 else "" for i, own in enumerate(machines, 1)}
    values = {name: speed[metric.name] for name, speed in timed.items() if speed[metric.name]}
    rivals = [value for name, value in values.items() if not analysis.systems[name].anchor]
    best = min(rivals) if len(machines) == 1 and len(rivals) > 1 else None

    def cell(name: str) -> Cell:
        text, mark = number(values[name], metric.digits), marks[timed[name]["hardware"]]
        return Cell(text, bold=values[name] == best, mark=mark)

    names = [row.system for part in output.parts for row in part.rows]
    where = "; ".join(f"{mark} {own}".strip() for own, mark in marks.items())
    unranked = " Different machines are not ranked." if len(machines) > 1 else ""
    notes = [f"Measured on {where}.{unranked}"] if machines else []
    return [cell(name) if name in values else Cell() for name in names], notes
