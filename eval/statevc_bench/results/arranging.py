"""Fitting a layout's rows to the systems of a finished run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from statevc.io.errors import UserError
from statevc.io.wording import unknown
from statevc_bench.results.layout import Output, Part, Row, check_baselines, check_columns
from statevc_bench.results.layout_file import MethodRow, asked_outputs
from statevc_bench.results.run import Run
from statevc_bench.systems.system import SystemInfo


def arrange(run: Run, layout: dict[str, Any], path: Path) -> list[Output]:
    """The outputs that the `layout`, which was read from `path`, makes of this run."""
    asked = asked_outputs(layout, f"{path}: ")
    outputs, absent = [], [method for output in run.outputs for method in output.absent]
    for own in asked:
        parts = [
            Part(rows, part.title, part.latex)
            for part in own.parts
            if (rows := [row for listed in part.rows for row in _rows(run, listed, path)])
        ]
        outputs.append(replace(own.output, parts=parts, absent=absent))
    listed = {row.system for output in outputs for row in output.rows}
    rest = [Row(name, s.label) for name, s in run.systems.items() if name not in listed]
    for number, (own, output) in enumerate(zip(asked, outputs, strict=True)):
        if own.added and rest:
            added = Part(rest, own.added.title or "")
            outputs[number] = replace(output, parts=[*output.parts, added])
        elif not output.parts:
            raise UserError(f"{path}: outputs.{output.name}: has no system of this run")
    try:
        check_columns(outputs, (metric.name for metric in run.metrics))
        check_baselines(outputs, run.systems)
    except UserError as error:
        raise UserError(f"{path}: outputs.{error}") from None
    return outputs


def _rows(run: Run, listed: MethodRow, path: Path) -> list[Row]:
    rows = []
    for point in listed.points:
        if found := [s for s in run.systems.values() if _is(s, listed.method, point)]:
            rows.append(listed.row(found[0].name, found[0].label))
        elif not any(listed.method in output.absent for output in run.outputs):
            name = "_".join([listed.method, *(f"{key}={value}" for key, value in point.items())])
            raise unknown(f"{path}: the run has no system {name}", name, run.systems)
    return rows


def _is(system: SystemInfo, method: str, point: dict[str, Any]) -> bool:
    """Whether its name is the method's, followed by these settings and no others."""
    if not point:
        return system.name == method
    settings = system.name.removeprefix(f"{method}_")
    return (
        system.swept == point
        and settings != system.name
        and settings.partition("=")[0] in point
        and settings.count("=") == len(point) + str([*point.values()]).count("=")
    )
