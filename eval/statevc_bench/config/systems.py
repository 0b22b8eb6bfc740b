"""From a method's config and a sweep to systems."""

import dataclasses
import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from statevc.io.errors import UserError
from statevc.io.settings import settings
from statevc.io.wording import unknown
from statevc_bench.config.objects import build, find_class
from statevc_bench.config.own_class import OwnClass, is_own_class
from statevc_bench.corpora.conditions import Seconds
from statevc_bench.corpora.ids import as_text
from statevc_bench.results.privacy import without_paths
from statevc_bench.scores.opinions import REAL_SPEECH
from statevc_bench.store.keys import PACKAGES
from statevc_bench.systems.anchors import Existing, Resynthesis
from statevc_bench.systems.command import Command
from statevc_bench.systems.finished import Column, columns
from statevc_bench.systems.own import live_method
from statevc_bench.systems.system import System

# Keys of a method's config that describe it. All others are its settings.
ABOUT = ("_target_", "name", "label", "reading", "anchor", "needs_stack")
MAX_GRID = 1000
_SYMBOLS = {"lambda": "λ", "k_max": "K_max"}


@settings
class _Reference:
    reference_seconds: Seconds | None = None


@settings
class _Table:
    path: str | None
    names: list[Any] | None


class _Builtin:
    """One of this project's methods. OwnClass does the same for a user's."""

    def __init__(self, cls: Any) -> None:
        self._cls = cls
        fields = () if cls is Command else dataclasses.fields(cls)
        self.defaults = {field.name: field.default for field in fields}

    def build(self, values: Mapping[str, Any], prefix: str) -> tuple[Any, dict[str, Any]]:
        """Return the method, and all its settings."""
        method = build(self._cls, values, prefix, _spelled if prefix == "sweep." else str)
        if isinstance(method, Command):  # its keys say how it is run, and would fill its label
            return method, {}
        return method, dataclasses.asdict(method)


def _spelled(setting: str) -> str:
    """A setting's name in sweeps and results. Python keeps `lambda` to itself."""
    return "lambda" if setting == "strength" else setting


def _tidy(value: Any) -> Any:
    """Make equal settings equal: a sweep's 0.30000000000000004 is 0.3."""
    return float(f"{value:.12g}") if isinstance(value, float) else value


def _show(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else without_paths(str(value))


def _settings(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _tidy(value) for key, value in config.items() if key not in ABOUT}


def _changes(values: Mapping[str, Any], standard: Mapping[str, Any]) -> dict[str, Any]:
    return {_spelled(k): v for k, v in values.items() if v != standard.get(k) and k != "path"}


def family(config: Mapping[str, Any]) -> str:
    """How the names of a config's systems begin."""
    return str(config.get("name") or re.split("[:.]", config["_target_"])[-1])


def given_system(name: str, method: Any, debug: bool) -> System:
    """One of `evaluate`'s systems, from a method's config or from an object."""
    if not isinstance(name, str) or name != _name(name, {}):
        raise UserError(f"{name!r}: a system's name should be a line of text")
    cls = type(method)
    if cls.__module__.partition(".")[0] in PACKAGES and _is_plain(method):
        method = {"_target_": f"{cls.__module__}.{cls.__name__}", **dataclasses.asdict(method)}
    if not isinstance(method, dict):
        return System(name, name, method=live_method(name, method))
    system, *more = systems(method, method, {}, name_changes=False, debug=debug)
    if more:
        raise UserError(f"{name}: is several systems; give it as the override method=columns")
    return dataclasses.replace(system, name=name, label=name)


def _is_plain(method: Any) -> bool:
    """Whether a config could hold its settings, as it can't USCF's matrix."""
    return dataclasses.is_dataclass(method) and all(
        isinstance(getattr(method, field.name), str | int | float)
        for field in dataclasses.fields(method)
    )


def systems(
    config: Mapping[str, Any],
    standard: Mapping[str, Any],
    sweep: Mapping[str, Any],
    name_changes: bool,
    debug: bool,
) -> list[System]:
    """Return a system per point of the sweep's grid, in the order given.

    A name holds the swept settings; with `name_changes`, also any that differ from `standard`.
    """
    target = config["_target_"]
    if target == f"{Column.__module__}.{Column.__name__}":
        return _columns(config, sweep)
    own = is_own_class(target)
    maker = OwnClass(config, "method.", debug) if own else _Builtin(find_class(target))
    plain, _ = maker.build(_settings(config), "method.")  # so that a fault is named method.<key>
    sweepable = {_spelled(setting): setting for setting in maker.defaults}
    if not isinstance(plain, Existing | Resynthesis):
        sweepable["reference_seconds"] = "reference_seconds"
    made: dict[str, System] = {}
    for point in _grid(sweep, sweepable, family(config)):
        swept = [*map(_spelled, point)]
        cut = build(
            _Reference, {"reference_seconds": point.pop("reference_seconds", None)}, "sweep."
        )
        method, values = maker.build(_settings(config) | point, "sweep.")
        values |= dataclasses.asdict(cut)
        spelled = {_spelled(setting): value for setting, value in values.items()}
        given = {key: value for key, value in spelled.items() if value is not None}
        on_grid = {key: spelled[key] for key in swept}
        changed = _changes(values, maker.defaults | _settings(standard))
        shown = on_grid | changed
        details = ", ".join(f"{_SYMBOLS.get(key, key)} = {_show(v)}" for key, v in shown.items())
        name, builtin = (
            _name(family(config), shown if name_changes else on_grid),
            isinstance(maker, _Builtin),
        )
        name, label = (
            as_text(name),
            as_text(
                str(config.get("label") or family(config)) + (f" ({details})" if details else "")
            ),
        )
        if name in made and made[name].settings != given:  # paths that end alike
            name, label = f"{name}_{len(made) + 1}", f"{label} {len(made) + 1}"
        made[name] = System(
            name=name,
            label=label,
            builtin=type(method).__name__ if builtin else "",
            changes=_changes(values, maker.defaults) if builtin else {},
            settings=given,
            swept=on_grid,
            is_default=not changed,
            anchor=bool(config.get("anchor")),
            reading=config.get("reading") or "",
            method=method,
        )
    return list(made.values())


def _columns(config: Mapping[str, Any], sweep: Mapping[str, Any]) -> list[System]:
    given: _Table = build(_Table, _settings(config), "method.")
    if not given.path or sweep:
        raise UserError("method=columns needs data=manifest or method.path, and takes no sweep")
    made = []
    for column in columns(Path(given.path).expanduser(), given.names and [*map(str, given.names)]):
        name = _name(column.heading, {}) + ("_column" if column.heading in REAL_SPEECH else "")
        made.append(System(name, column.heading, "Column", method=column))
    return made


def _grid(sweep: Mapping[str, Any], sweepable: dict[str, str], method: str) -> list[dict[str, Any]]:
    axes = {}
    for key, values in sweep.items():
        if values is None:
            continue
        if key not in sweepable:
            raise unknown(f"sweep.{key} doesn't apply to {method}", key, sweepable)
        if values == []:
            raise UserError(f"sweep.{key}=[]: give at least one value")
        axes[sweepable[key]] = [*map(_tidy, values if isinstance(values, list) else [values])]
    grid = list(itertools.islice(itertools.product(*axes.values()), MAX_GRID + 1))
    if len(grid) > MAX_GRID:
        raise UserError(f"the sweep has more than the limit of {MAX_GRID} settings")
    return [dict(zip(axes, point, strict=True)) for point in grid]


def _name(method: str, values: Mapping[str, Any]) -> str:
    name = "_".join([method, *(f"{key}={_show(value)}" for key, value in values.items())])
    if not name.strip(". "):
        raise UserError(f"method.name={method}: should be a name")
    return re.sub(r"[\x00-\x1f]", " ", name)
