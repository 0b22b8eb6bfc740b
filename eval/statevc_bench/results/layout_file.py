"""The YAML that describes tables and figures, for `experiment=` and `statevc-report --layout`."""

import dataclasses
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml

from statevc.io.errors import UserError
from statevc.io.manifest import read_text
from statevc.io.settings import checking, settings
from statevc.io.wording import unknown
from statevc_bench.results.layout import Column, Output, Part, Row

T = TypeVar("T")
SUFFIXES = (".yaml", ".yml")
MAX_CHARACTERS = 200_000
MAX_POINTS = 1000  # of one row's sweep
_HINTS = {
    "'\\t'": "indent with spaces",
    "mapping values": "check the indentation, and put text with a colon in 'quotes'",
}
# By the run's other files.
_TAKEN = ("scores", "summary", "ratings", "seeds", "sweep", "protocol", "claims")


@settings
class MethodRow:
    method: str  # a method's config, or the name of a system
    label: str | None = None
    latex: str = ""
    sweep: dict[str, Any] = field(default_factory=dict)

    @property
    def axes(self) -> list[list[Any]]:
        return [own if isinstance(own, list) else [own] for own in self.sweep.values()]

    @property
    def points(self) -> list[dict[str, Any]]:
        """The settings of each system that it stands for."""
        grid = itertools.product(*self.axes)
        return [dict(zip(self.sweep, point, strict=True)) for point in grid]

    def row(self, system: str, label: str) -> Row:
        return Row(system, self.label or label, self.latex)


@settings
class Added:
    """Where the systems go that the layout doesn't list."""

    title: str | None = None  # None: the method's name
    sweep: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Asked:
    """An output whose rows are still methods."""

    output: Output
    parts: list[Part[MethodRow]]
    added: Added | None


@settings
class _Layout:
    outputs: dict[str, Any]
    name: str = "layout"


class _Loader(yaml.SafeLoader):
    """Refuses what YAML would silently change: a repeated key, and `"\\textbf"` (a tab)."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is repeated", key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)

    def scan_flow_scalar(self, style: str) -> Any:
        if style == '"' and "\\" in self.buffer[self.pointer :].split('"', 2)[1]:
            cause = "put text with a backslash in 'single quotes'"
            raise yaml.MarkedYAMLError(None, None, cause, self.get_mark())
        return super().scan_flow_scalar(style)


def read_layout(path: Path) -> dict[str, Any]:
    """The file's content, checked, with a `name`."""
    path = path.expanduser()
    if len(text := read_text(path)) > MAX_CHARACTERS:
        raise UserError(f"{path}: is longer than the limit of {MAX_CHARACTERS:,} characters")
    try:
        content = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = str(error.problem)
        hints = (f"; {hint}" for sign, hint in _HINTS.items() if sign in problem)
        raise UserError(f"{path}, line {line}: {problem}{next(hints, '')}") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path}: {str(error).splitlines()[0]}") from None
    if not asked_outputs(content, f"{path}: "):
        raise UserError(f"{path}: outputs: should have a table or a figure")
    return {"name": path.stem, **content}


def asked_outputs(content: Any, prefix: str) -> list[Asked]:
    """Check a layout. Errors name a key as `<prefix>outputs.<name>.<key>`."""
    outputs = _build(_Layout, content, prefix).outputs
    if len({name.lower() for name in outputs}) < len(outputs):
        raise UserError(f"{prefix}outputs: two names differ only in case")
    asked = [_asked(name, keys, f"{prefix}outputs.{name}.") for name, keys in outputs.items()]
    _share_labels([part for own in asked for part in own.parts])
    return asked


def _share_labels(parts: list[Part[MethodRow]]) -> None:
    """A row that is only a name takes the label that the layout first gives that system."""
    rows = [row for part in parts for row in part.rows]
    labelled = {row.method: row for row in reversed(rows) if row.label and not row.sweep}
    for part in parts:
        part.rows[:] = (
            labelled.get(row.method, row) if row == MethodRow(row.method) else row
            for row in part.rows
        )


def _asked(name: str, keys: Any, prefix: str) -> Asked:
    own = [key for key in _keys(Output) if key not in ("name", "absent")]
    keys = _mapping(keys, [*own, "added", "rows"], prefix)
    if "rows" in keys and "parts" in keys:
        raise UserError(f"{prefix[:-1]}: has both rows and parts; put the rows in a part")
    if "rows" in keys:
        parts = [_part({"rows": keys.pop("rows")}, prefix)]
    else:
        parts = [_part(*each) for each in _items(keys.pop("parts", []), f"{prefix}parts.")]
    added = keys.pop("added", None)
    columns = [
        _build(Column, {"name": column} if isinstance(column, str) else column, where)
        for column, where in _items(keys.pop("columns", []), f"{prefix}columns.")
    ]
    output = _build(Output, keys | {"name": name, "columns": columns}, prefix)
    if name.lower() in _TAKEN or name.endswith("_figure") or output.kind == "sweep":
        raise UserError(f"{prefix[:-1]}: has the name or kind of another file of the run")
    if output.kind == "panels" and (
        added is not None or any(len(p.rows) > 1 or len(p.rows[0].sweep) != 1 for p in parts)
    ):
        raise UserError(f"{prefix[:-1]}: each panel should be one row that sweeps one setting")
    return Asked(output, parts, None if added is None else _build(Added, added, f"{prefix}added."))


def _part(keys: Any, prefix: str) -> Part[MethodRow]:
    keys, rows = _mapping(keys, _keys(Part), prefix), []
    for listed, where in _items(keys.get("rows"), f"{prefix}rows."):
        row = _build(MethodRow, {"method": listed} if isinstance(listed, str) else listed, where)
        if not 0 < math.prod(map(len, row.axes)) <= MAX_POINTS:
            raise UserError(f"{where}sweep: should give from 1 to {MAX_POINTS:,} systems")
        if (row.label or row.latex) and len(row.points) > 1:
            raise UserError(f"{where[:-1]}: a label fits one system; give each setting a row")
        rows.append(row)
    return _build(Part, keys | {"rows": rows}, prefix)


def _items(values: Any, prefix: str) -> list[tuple[Any, str]]:
    """A list's items, each with the prefix for its errors."""
    if not isinstance(values, list):
        raise UserError(f"{prefix[:-1]}: should be a list, as [a, b]")
    return [(value, f"{prefix}{number}.") for number, value in enumerate(values)]


def _keys(cls: Any) -> list[str]:
    return [own.name for own in dataclasses.fields(cls)]


def _mapping(keys: Any, valid: list[str], prefix: str) -> dict[str, Any]:
    if not isinstance(keys, Mapping):
        raise UserError(f"{prefix.rstrip('.: ')}: should hold keys, such as {valid[0]}:")
    for key in keys:
        if key not in valid:
            raise unknown(f"{prefix}{key}: no such key", str(key), valid)
    return dict(keys)


def _build(cls: type[T], keys: Any, prefix: str) -> T:
    with checking(prefix):
        return cls(**_mapping(keys, _keys(cls), prefix))
