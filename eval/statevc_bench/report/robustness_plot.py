"""The robustness plot: a column of panels for each condition, and a curve for each system."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.series import Series
from statevc_bench.report.style import (
    ANCHOR_COLOUR,
    anchor_styles,
    legend,
    new_figure,
    save,
    spans_widely,
    styled,
    styles,
    tick_logarithmically,
)
from statevc_bench.results.layout import Output
from statevc_bench.scores.metrics import Metric

_AXES = {  # the title, and what the baseline is called
    "reference_seconds": ("Reference duration (s)", "whole"),
    "reference_snr": ("SNR of the reference (dB)", "clean"),
    "source_snr": ("SNR of the source (dB)", "clean"),
}
MAX_TICKS = 7
Styles = dict[str, dict[str, Any]]  # by system


def draw(series: Series, output: Output, path: Path) -> None:
    """Write `path` with the suffixes .png and .pdf."""
    with styled():
        figure, looks, lines = new_figure(output, 3.2), _styles(series), []
        grid = figure.subplots(2, len(series.varied), sharex="col", sharey="row", squeeze=False)
        for row, metric in zip(grid, series.metrics, strict=True):
            for axes, key in zip(row, series.varied, strict=True):
                lines += _panel(series, axes, key, metric, looks)
            _label_row(row, metric)
        for axes, key in zip(grid[-1], series.varied, strict=True):
            axes.set_xlabel(_AXES[key][0])
        legend(figure, lines)
        save(figure, path, bool(series.common.warning))


def _styles(series: Series) -> Styles:
    colours, greys = styles(), anchor_styles()
    return {name: next(greys if own.anchor else colours) for name, own in series.systems.items()}


def _figures(runs: Sequence[Analysis], metric: Metric, system: str) -> Any:
    """[2, runs]: the system's figures and their margins; NaN where there is none."""
    found = [run.estimate(metric, system) if system in run.systems else None for run in runs]
    return np.array([[e.value, e.margin] if e else [None, None] for e in found], float).T


def _panel(series: Series, axes: Axes, key: str, metric: Metric, looks: Styles) -> list[Line2D]:
    """The baseline has no level, so it stands apart on the right."""
    levels, runs, lines = [*series.varied[key]], [*series.varied[key].values()], []
    span = levels[-1] - levels[0] or 1
    apart = levels[-1] + span / 4
    places = apart + span / 8 * ((np.arange(len(looks)) + 0.5) / len(looks) - 0.5)
    for place, (name, look) in zip(places, looks.items(), strict=True):
        y, margin = _figures(runs, metric, name)
        if len(levels) > 1:
            axes.fill_between(levels, y - margin, y + margin, color=look["color"], alpha=0.13, lw=0)
        else:
            axes.errorbar(levels, y, margin, fmt="none", color=look["color"], alpha=0.5)
        lines += axes.plot(levels, y, label=series.name(name), **look)
        if series.baseline:
            figure, reach = _figures([series.baseline], metric, name)
            axes.errorbar(place, figure, reach, elinewidth=0.6, **look)
    ticks = {level: f"{level:g}".replace("-", "−") for level in levels}
    ticks = dict([*ticks.items()][:: -(-len(levels) // MAX_TICKS)])
    if series.baseline:
        axes.axvline(apart - span / 8, color=ANCHOR_COLOUR, linewidth=0.4)
        ticks[apart] = _AXES[key][1]
    axes.set_xticks([*ticks], [*ticks.values()])
    axes.set_xlim(levels[0] - span / 12, (apart if series.baseline else levels[-1]) + span / 8)
    axes.grid(axis="y", alpha=0.2)
    return lines


def _label_row(row: Sequence[Axes], metric: Metric) -> None:
    """Error rates that span a wide range get a logarithmic axis, which the row's panels share."""
    axes = row[0]
    if metric.higher_is_better:
        axes.set_ylabel(f"{metric.label}, higher is better")
        return
    axes.set_ylabel(f"{metric.label} (%), lower is better")
    curves = [line for own in row for line in own.lines if line.get_marker() != "None"]
    rates = np.concatenate([np.asarray(line.get_ydata(), float) for line in curves])
    rates = rates[np.isfinite(rates)]
    if spans_widely(rates):
        axes.set_yscale("log", nonpositive="clip")
        axes.set_ylim(rates.min() / 2, rates.max() * 1.6)
        tick_logarithmically(axes.yaxis, (1, 2, 5))
    else:
        axes.set_ylim(bottom=max(axes.get_ylim()[0], 0))
