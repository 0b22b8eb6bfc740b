"""Figure 2, a sweep's plot and the trade-off plot, as PNG and vector PDF."""

import itertools
import string
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from statevc_bench.report.analysis import Analysis
from statevc_bench.results.layout import Output, Part, Row
from statevc_bench.scores.metrics import SIM, WER, Metric

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7F3C8D")
MARKERS = "osD^vP*X<>"
SIM_COLOUR, WER_COLOUR, ANCHOR_COLOUR = COLOURS[0], COLOURS[1], "#777777"
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # a $ in a user's label is a $
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
    "pdf.fonttype": 42,
}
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
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = painters[output.kind](analysis, output)
        intervals = (
            "95% intervals by speaker"
            if analysis.has_intervals
            else "too little data for intervals"
        )
        caveat = " Not comparable with the paper." * bool(analysis.caveats)
        caveat += " The weights are not the released ones." * bool(analysis.results.unreleased)
        failed = " Some pairs failed." * any(analysis.failed[r.system] for r in output.rows)
        line = f"{analysis.setting}; {intervals}.{caveat}{failed}"
        figure.supxlabel(
            textwrap.fill(line, int(figure.get_figwidth() * 16)), fontsize=7.5, color="#444444"
        )
        figure.savefig(path.with_suffix(".png"), dpi=150)
        figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})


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
        axes.errorbar(xs, y, margin, fmt="none", color=style["color"], alpha=0.5, capsize=3)
        style["linestyle"] = "none"
    return axes.plot(xs, y, markersize=4.5, **style)[0]


def _panel(analysis: Analysis, axes: Axes, rows: Sequence[Row], setting: str) -> list[Line2D]:
    """SIM on the left axis and WER on the right, with the default setting shaded."""
    systems = [analysis.systems[row.system] for row in rows]
    x, numeric = _positions(axes, [system.swept[setting] for system in systems])
    right = axes.twinx()
    lines = [
        _curve(
            axes,
            x,
            _series(analysis, SIM, rows),
            numeric,
            color=SIM_COLOUR,
            marker="o",
            label="SIM (left)",
        ),
        _curve(
            right,
            x,
            _series(analysis, WER, rows),
            numeric,
            color=WER_COLOUR,
            marker="s",
            linestyle="--",
            label="WER (right)",
        ),
    ]
    half = 0.04 * (max(x) - min(x)) if numeric else 0.25
    shaded = [
        (at - half, at + half)
        for at, s in zip(x, systems, strict=True)
        if s.builtin and not s.changes
    ]
    if setting == "reference_seconds":
        shaded = [PROTOCOL_REFERENCE] if min(x) <= 10 and max(x) >= 5 else []
        for others in (m for m in analysis.extra_metrics if m.name == "sim_others"):
            style = {
                "marker": "^",
                "linestyle": ":",
                "label": "SIM to the target's other speech (left)",
            }
            lines.append(
                _curve(axes, x, _series(analysis, others, rows), True, color=COLOURS[2], **style)
            )
    for start, stop in shaded:
        axes.axvspan(start, stop, color="#000000", alpha=0.07, linewidth=0, zorder=0)
    for side, label, colour in ((axes, "SIM", SIM_COLOUR), (right, "WER (%)", WER_COLOUR)):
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
        t for t in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= t <= high
    ]
    span = (high - low) / (top - bottom)
    axes.set_yticks(ticks)
    axes.set_ylim(low - bottom * span, high + (1 - top) * span)
    axes.set_ylabel(axes.get_ylabel(), y=(bottom + top) / 2)


def _legend(figure: Figure, lines: Sequence[Any], columns: int) -> None:
    unique: dict[str, Any] = {}
    for line in lines:
        unique.setdefault(line.get_label(), line)
    figure.legend(unique.values(), unique, loc="outside upper center", ncols=columns, frameon=False)


def _panels(analysis: Analysis, output: Output) -> Figure:
    down = -(-len(output.parts) // 2)
    figure, lines = Figure((8.5, 3.2 * down + 0.5), layout="constrained"), []
    for i, part in enumerate(output.parts):
        axes = figure.add_subplot(down, 2, i + 1)
        lines += _panel(
            analysis, axes, part.rows, next(iter(analysis.systems[part.rows[0].system].swept))
        )
        axes.set_xlabel(f"({string.ascii_lowercase[i]}) {part.title}")
    _legend(figure, [*lines, Patch(color="#000000", alpha=0.07, linewidth=0, label="Default")], 4)
    return figure


def _sweep(analysis: Analysis, output: Output) -> Figure:
    """One setting gives a panel like Figure 2's; a grid, a line for each value of the others."""
    rows = output.rows
    swept = [analysis.systems[row.system].swept for row in rows]
    along, *others = [key for key in swept[0] if len({str(s[key]) for s in swept}) > 1]
    family = analysis.systems[rows[0].system].label.partition(" (")[0]
    title = f"{family}: {AXIS_TITLES.get(along, along)}"
    if not others:
        figure = Figure((5.5, 3.9), layout="constrained")
        axes = figure.add_subplot(xlabel=title)
        _legend(figure, _panel(analysis, axes, rows, along), 3)
        return figure
    groups = defaultdict(list)
    for row, values in zip(rows, swept, strict=True):
        groups[", ".join(f"{key} = {values[key]}" for key in others)].append(row)
    figure, lines = Figure((8.5, 3.8 + len(groups) // 3 * 0.2), layout="constrained"), []
    for axes, metric in zip(figure.subplots(1, 2), (SIM, WER), strict=True):
        axes.set(xlabel=title, ylabel="SIM" if metric == SIM else "WER (%)")
        for (label, own), style in zip(groups.items(), _styles(), strict=False):
            x, numeric = _positions(axes, [analysis.systems[r.system].swept[along] for r in own])
            lines.append(
                _curve(axes, x, _series(analysis, metric, own), numeric, label=label, **style)
            )
    _legend(figure, lines, 3)
    return figure


def _styles() -> Any:
    pairs = zip(itertools.cycle(COLOURS), itertools.cycle(MARKERS))
    return ({"color": colour, "marker": marker} for colour, marker in pairs)


def _tradeoff(analysis: Analysis, output: Output) -> Figure:
    """SIM against WER: a curve for each method of a trade-off, and a point for any other system."""
    curves: list[Part[Row]] = []
    for part in output.parts:
        joined = output.kind == "tradeoff" and not analysis.systems[part.rows[0].system].anchor
        curves += [part] if joined else [Part([row], row.label) for row in part.rows]
    figure = Figure((8, max(4.8, 0.25 * len(curves))), layout="constrained")
    axes = figure.add_subplot(xlabel="WER (%), lower is better", ylabel="SIM, higher is better")
    styles, anchor_markers, lines = _styles(), itertools.cycle("osD"), []
    for curve in curves:
        style: dict[str, Any] = {"color": ANCHOR_COLOUR, "markerfacecolor": "white"}
        if analysis.systems[curve.rows[0].system].anchor:
            style["marker"] = next(anchor_markers)
        else:
            style = next(styles)
        (wer, across), (sim, up) = (_series(analysis, m, curve.rows) for m in (WER, SIM))
        end = wer[-1], sim[-1], up[-1], across[-1]  # bars on every point would hide the curves
        axes.errorbar(*end, fmt="none", color=style["color"], alpha=0.35, linewidth=1)
        line = "-" if len(curve.rows) > 1 else "none"
        lines += axes.plot(wer, sim, linestyle=line, markersize=6, zorder=3, **style)
    wers = np.nan_to_num(_series(analysis, WER, output.rows)[0])
    if 0 < 5 * wers.min() < wers.max():
        axes.set_xscale("log", nonpositive="clip")
        axes.set_xlim(left=wers.min() / 1.6)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.2)
    title = _about_curves(analysis, [curve for curve in curves if len(curve.rows) > 1])
    labels = [textwrap.fill(curve.title, 30) for curve in curves]
    axes.legend(
        lines, labels, title=title, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False
    )
    return figure


def _about_curves(analysis: Analysis, curves: Sequence[Part[Row]]) -> str | None:
    if not curves:
        return None
    starts = {analysis.systems[curve.rows[0].system].swept.get("lambda") for curve in curves}
    lines = [
        f"Curves start at λ = {start:g}"
        for start in starts
        if len(starts) == 1 and start is not None
    ]
    if analysis.has_intervals:
        lines.append("Bars are at a curve's end")
    return "\n".join(lines) or None
