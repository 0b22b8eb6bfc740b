"""The robustness plot: a column of panels for each condition, and a curve for each system."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from statevc_bench.report.robustness import Series

AXIS_TITLES = {
    "reference_seconds": "Reference duration (s)",
    "reference_snr": "SNR of the reference (dB)",
    "source_snr": "SNR of the source (dB)",
}


def draw(series: Series, path: Path) -> None:
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure((3.2 * len(series.varied), 4), layout="constrained")
        grid = figure.subplots(2, len(series.varied), sharex="col", sharey="row", squeeze=False)
        for column, (key, runs) in zip(grid.T, series.varied.items(), strict=True):
            column[1].set_xlabel(AXIS_TITLES[key])
            for axes, metric in zip(column, series.metrics, strict=True):
                axes.set_ylabel(metric.label)
                for name, system in series.systems.items():
                    y = [
                        a.estimate(metric, name).value if name in a.systems else np.nan
                        for a in runs.values()
                    ]
                    axes.plot([*runs], y, marker="o", label=system.label)
        grid[0, 0].legend()
        for suffix in (".png", ".pdf"):
            figure.savefig(path.with_suffix(suffix))
