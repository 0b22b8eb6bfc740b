"""Figure 2, a sweep's plot and the trade-off plot, as PNG and vector PDF."""

import itertools
import string
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.style import (
    COLOURS,
    anchor_styles,
    legend,
    new_figure,
    save,
    spans_widely,
    styled,
    styles,
    tick_logarithmically,
    typeset,
)
from statevc_bench.results.layout import Output, Part, Row
from statevc_bench.scores.metrics import Metric

SIM_COLOUR, WER_COLOUR = COLOURS[:2]
SHADE: dict[str, Any] = {"color": "#000000", "alpha": 0.09, "linewidth": 0}
AXIS_TITLES = {
    "lambda": "Conversion strength λ",
    "k_max": "Candidate-state limit K_max",
    "reference_seconds": "Reference duration (s)",
    "transform": "State transformation",
}
PROTOCOL_REFERENCE = (5, 10)  # seconds


def draw(analysis: Analysis, output: Output, path: Path) -> None:
    """Write the output's figure to `path` with the suffixes .png and .pdf."""
    painters = {"panels": _panels, "sweep": _sweep, "tradeoff": _tradeoff, "table": _tradeoff}
    with styled():
        save(painters[output.kind](analysis, output), path, bool(analysis.warning))


def _series(analysis: Analysis, metric: Metric, rows: Sequence[Row]) -> tuple[Any, Any]:
    """The figures and their margins; NaN where there is none."""
    estimates = [analysis.estimate(metric, row.system) for row in rows]
    return np.array([[e.value, np.nan if e.margin is None else e.margin] for e in estimates]).T  # type: ignore[return-value]


def _positions(axes: Axes, values: Sequence[Any]) -> tuple[list[float], bool]:
    """Place numbers on a scale and anything else side by side. Also say which it was."""
    numeric = all(type(value) in (int, float) for value in values)
    x = [float(value) for value in (values if numeric else range(len(values)))]
    if not numeric or len(values) <= 8:
        axes.set_xticks(x, [f"{v:g}" if numeric else str(v).capitalize() for v in values])
    if not numeric:
        axes.set_xlim(-0.5, len(values) - 0.5)
    return x, numeric


def _curve(
    axes: Axes, x: Sequence[float], series: tuple[Any, Any], joined: bool, **style: Any
) -> Line2D:
    order = np.argsort(x)
    xs, (y, margin) = np.array(x)[order], (values[order] for values in series)
    if joined:
        axes.fill_between(xs, y - margin, y + margin, color=style["color"], alpha=0.13, linewidth=0)
    else:
        axes.errorbar(xs, y, margin, fmt="none", color=style["color"], alpha=0.5, capsize=2)
        style["linestyle"] = "none"
    return axes.plot(xs, y, **style)[0]


def _panel(analysis: Analysis, axes: Axes, rows: Sequence[Row], setting: str) -> list[Any]:
    """SIM on the left axis and WER on the right, with the default setting shaded."""
    systems = [analysis.systems[row.system] for row in rows]
    x, numeric = _positions(axes, [system.swept[setting] for system in systems])
    right, rate = axes.twinx(), analysis.error_rate
    series = [(axes, analysis.sim, "SIM (left)"), (right, rate, f"{rate.label} (right)")]
    half = 0.04 * (max(x) - min(x)) if numeric else 0.25
    shaded = [
        (at - half, at + half)
        for at, s in zip(x, systems, strict=True)
        if s.builtin and not s.changes
    ]
    if setting == "reference_seconds":
        shaded = [PROTOCOL_REFERENCE] if min(x) <= 10 and max(x) >= 5 else []
        if others := analysis.metrics.get("sim_others"):
            series.append((axes, others, "SIM to the target's other speech (left)"))
    lines: list[Any] = [
        _curve(side, x, _series(analysis, metric, rows), numeric, label=label, **style)
        for (side, metric, label), style in zip(series, styles(), strict=False)
    ]
    lines += [axes.axvspan(*span, zorder=0, label="Default", **SHADE) for span in shaded]
    for side, label, colour in (
        (axes, "SIM", SIM_COLOUR),
        (right, f"{rate.label} (%)", WER_COLOUR),
    ):
        side.set_ylabel(label, color=colour)
        side.tick_params(axis="y", labelcolor=colour)
    _confine(axes, 0.42, 1)
    _confine(right, 0, 0.42)
    return lines


def _confine(axes: Axes, bottom: float, top: float) -> None:
    """Keep an axis's data and ticks within a share of the height, so that the bands don't mix."""
    low, high = axes.get_ylim()
    low = max(low, 0) if high > 0 else low
    ticks = [
        t for t in MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= t <= high
    ]
    span = (high - low) / (top - bottom)
    axes.set_yticks(ticks)
    axes.set_ylim(low - bottom * span, high + (1 - top) * span)
    axes.set_ylabel(axes.get_ylabel(), y=(bottom + top) / 2)


def _grid(output: Output, count: int, height: float) -> tuple[Figure, list[Axes]]:
    """Panels of this height: one below the other in a column, and two abreast at full width."""
    across = 2 if output.width == "full" and count > 1 else 1
    down = -(-count // across)
    figure = new_figure(output, height * down)
    return figure, [figure.add_subplot(down, across, i + 1) for i in range(count)]


def _panels(analysis: Analysis, output: Output) -> Figure:
    (figure, panels), lines = _grid(output, len(output.parts), 1.5), []
    for letter, axes, part in zip(itertools.cycle(string.ascii_lowercase), panels, output.parts):
        setting = next(iter(analysis.systems[part.rows[0].system].swept))
        lines += _panel(analysis, axes, part.rows, setting)
        axes.set_xlabel(typeset(f"({letter}) {part.title or AXIS_TITLES.get(setting, setting)}"))
    legend(figure, lines)
    return figure


def _sweep(analysis: Analysis, output: Output) -> Figure:
    """One setting gives a panel like Figure 2's; a grid, a line for each value of the others."""
    rows = output.rows
    swept = [analysis.systems[row.system].swept for row in rows]
    along, *others = [key for key in swept[0] if len({str(s[key]) for s in swept}) > 1]
    family = analysis.systems[rows[0].system].label.partition(" (")[0]
    title = typeset(f"{family}: {AXIS_TITLES.get(along, along)}")
    if not others:
        figure = new_figure(output, 2.1)
        legend(figure, _panel(analysis, figure.add_subplot(xlabel=title), rows, along))
        return figure
    groups = defaultdict(list)
    for row, values in zip(rows, swept, strict=True):
        groups[", ".join(f"{key} = {values[key]}" for key in others)].append(row)
    (figure, panels), lines = _grid(output, 2, 1.7), []
    for axes, metric in zip(panels, (analysis.sim, analysis.error_rate), strict=True):
        axes.set(xlabel=title, ylabel="SIM" if metric == analysis.sim else f"{metric.label} (%)")
        for (label, own), style in zip(groups.items(), styles(), strict=False):
            x, numeric = _positions(axes, [analysis.systems[r.system].swept[along] for r in own])
            lines.append(
                _curve(axes, x, _series(analysis, metric, own), numeric, label=label, **style)
            )
    legend(figure, lines)
    return figure


def _tradeoff(analysis: Analysis, output: Output) -> Figure:
    """SIM against WER: a curve for each method of a trade-off, and a point for any other system."""
    joined = analysis.curves(output)
    on_curves = {row.system for curve in joined for row in curve.rows}
    curves = joined + [Part([row], row.label) for row in output.rows if row.system not in on_curves]
    figure = new_figure(output, 3.2 if output.width == "full" else 2.3)
    rate = analysis.error_rate
    axes = figure.add_subplot()
    axes.set(xlabel=f"{rate.label} (%), lower is better", ylabel="SIM, higher is better")
    colours, greys, lines = styles(), anchor_styles(), []
    for curve in curves:
        style = next(greys if analysis.systems[curve.rows[0].system].anchor else colours)
        if len(curve.rows) == 1:
            style |= {"linestyle": "none", "markersize": 5}
        (wer, across), (sim, up) = (
            _series(analysis, metric, curve.rows) for metric in (rate, analysis.sim)
        )
        end = wer[-1], sim[-1], up[-1], across[-1]  # bars on every point would hide the curves
        axes.errorbar(*end, fmt="none", color=style["color"], alpha=0.4, linewidth=0.7)
        lines += axes.plot(wer, sim, zorder=3, label=curve.title, **style)
    wers = np.nan_to_num(_series(analysis, rate, output.rows)[0])
    if spans_widely(wers):
        axes.set_xscale("log", nonpositive="clip")
        axes.set_xlim(left=wers.min() / 1.6)
        tick_logarithmically(axes.xaxis, (1, 2, 3, 5))
    axes.grid(alpha=0.2)
    legend(figure, lines, _about_curves(analysis, joined))
    return figure


def _about_curves(analysis: Analysis, curves: Sequence[Part[Row]]) -> str:
    starts = {analysis.systems[curve.rows[0].system].swept.get("lambda") for curve in curves}
    lines = [
        f"Curves start at λ = {start:g}"
        for start in starts
        if len(starts) == 1 and start is not None
    ]
    if curves and analysis.has_intervals:
        lines.append("Bars are at a curve's end")
    return "\n".join(lines)
