"""A table's figures as CSV rows, in full precision."""

from typing import Any

import numpy as np
import pandas as pd

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.paper import VERDICTS, comparison
from statevc_bench.results.layout import Output
from statevc_bench.scores.opinions import MOS_METRICS


def output_frame(analysis: Analysis, output: Output) -> pd.DataFrame:
    """A line per row of the output, with its paired differences and the paper's figures."""
    baseline, theirs, lines = analysis.baseline(output), comparison(analysis, output), []
    run = analysis.results
    summary = {
        row["system"]: row for row in run.summary.drop(columns=[*run.stamp]).to_dict("records")
    }
    for part in output.parts:
        for row in part.rows:
            line: dict[Any, Any] = {"part": part.title, "label": row.label, **summary[row.system]}
            for metric in MOS_METRICS if output.listeners or analysis.opinions else ():
                rated = analysis.estimate(metric, row.system)
                line |= rated.columns(metric.name)
                line[f"{metric.name}_listeners"] = rated.count or np.nan
            if baseline:
                line["baseline"] = baseline
                for metric in run.metrics:
                    gap = analysis.difference(metric, row.system, baseline)
                    line |= gap.columns(f"{metric.name}_difference")
            for key, value in theirs.get(row.system, {}).items():
                line[key if key in VERDICTS else f"paper_{key}"] = value
            lines.append(line)
    return pd.DataFrame(lines).assign(**run.stamp)
