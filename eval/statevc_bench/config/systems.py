"""From a method's config and a sweep to systems."""

import dataclasses
import itertools
import re
from collections.abc import Mapping
from typing import Annotated, Any, Protocol

from pydantic import Field

from statevc.io.audio import MAX_SECONDS, MIN_SECONDS
from statevc.io.errors import UserError
from statevc.io.settings import Positive, settings
from statevc_baselines.interfaces import CorpusFit
from statevc_bench.config.compose import unknown
from statevc_bench.config.objects import build, find_class
from statevc_bench.config.own_class import OwnClass
from statevc_bench.store.keys import PACKAGES
from statevc_bench.systems.anchors import Existing, Resynthesis
from statevc_bench.systems.system import System

# Keys of a method's config that describe it. All others are its settings.
ABOUT = ("_target_", "name", "label", "reading", "anchor", "needs_stack")
MAX_GRID = 1000
_SYMBOLS = {"lambda": "λ", "k_max": "K_max"}


@settings
class _Reference:
    reference_seconds: Annotated[Positive, Field(ge=MIN_SECONDS, le=MAX_SECONDS)] | None = None


class Maker(Protocol):
    """How a method's settings become the method."""

    defaults: dict[str, Any]  # every setting that it takes

    def build(self, values: Mapping[str, Any], prefix: str) -> Any: ...

    def settings_of(self, method: Any) -> dict[str, Any]: ...


class _Shipped:
    def __init__(self, target: str) -> None:
        if target.partition(".")[0] not in PACKAGES:
            raise UserError(f"_target_={target}: name your own method as path/to/file.py:Class")
        self._cls = find_class(target)
        self.defaults = {field.name: field.default for field in dataclasses.fields(self._cls)}

    def build(self, values: Mapping[str, Any], prefix: str) -> Any:
        return build(self._cls, values, prefix)

    def settings_of(self, method: Any) -> dict[str, Any]:
        return dataclasses.asdict(method)


def _maker(target: str) -> Maker:
    return OwnClass(target) if ".py" in target else _Shipped(target)


def _tidy(value: Any) -> Any:
    """Make equal settings equal: a sweep's 0.30000000000000004 is 0.3."""
    return float(f"{value:.12g}") if isinstance(value, float) else value


def show(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def systems(
    config: Mapping[str, Any],
    defaults: Mapping[str, Any],
    sweep: Mapping[str, Any],
    name_changes: bool,
) -> list[System]:
    """Return a system per point of the sweep's grid, in the order given.

    A name holds the swept settings; with `name_changes`, also any that differ from `defaults`.
    """
    maker = _maker(config["_target_"])
    config = {**config, "name": config.get("name") or config["_target_"].rpartition(":")[2]}
    plain = maker.build(_settings(config), "method.")  # so that a fault there is named method.<key>
    sweepable = {"lambda" if name == "strength" else name for name in maker.defaults}
    if not isinstance(plain, Existing | Resynthesis):
        sweepable.add("reference_seconds")
    axes = {}
    for key, values in sweep.items():
        if values is None:
            continue
        if key not in sweepable:
            raise unknown(f"sweep.{key} doesn't apply to {config['name']}", key, sweepable)
        if values == []:
            raise UserError(f"sweep.{key}=[]: give at least one value")
        axes[key] = values if isinstance(values, list) else [values]
    grid = list(itertools.islice(itertools.product(*axes.values()), MAX_GRID + 1))
    if len(grid) > MAX_GRID:
        raise UserError(f"the sweep has more than the limit of {MAX_GRID} settings")
    made = (
        _system(maker, config, defaults, dict(zip(axes, point, strict=True)), name_changes)
        for point in grid
    )
    return list({system.name: system for system in made}.values())


def _settings(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _tidy(value) for key, value in config.items() if key not in ABOUT}


def _system(
    maker: Maker,
    config: Mapping[str, Any],
    defaults: Mapping[str, Any],
    point: dict[str, Any],
    name_changes: bool,
) -> System:
    values = {"strength" if key == "lambda" else key: _tidy(v) for key, v in point.items()}
    cut = {"reference_seconds": values.pop("reference_seconds", None)}
    seconds = build(_Reference, cut, "sweep.").reference_seconds
    try:
        method = maker.build(_settings(config) | values, "sweep.")
    except UserError as error:
        raise UserError(str(error).replace("sweep.strength", "sweep.lambda")) from None

    def public(own: Mapping[str, Any]) -> dict[str, Any]:
        return {"lambda" if key == "strength" else key: value for key, value in own.items()}

    resolved = public(maker.settings_of(method)) | {"reference_seconds": seconds}
    standard = maker.defaults | _settings(defaults)
    changed = {
        key: value
        for key, value in resolved.items()
        if value != public(standard).get(key) and key != "path"
    }
    swept = {key: resolved[key] for key in point}
    family, shown = str(config["name"]), swept | changed
    details = ", ".join(f"{_SYMBOLS.get(key, key)} = {show(v)}" for key, v in shown.items())
    return System(
        name=_name(family, shown if name_changes else swept),
        family=family,
        label=str(config.get("label") or family) + (f" ({details})" if details else ""),
        variant=_name(str(defaults.get("name") or "own_" + family), dict(sorted(changed.items()))),
        settings={key: value for key, value in resolved.items() if value is not None},
        swept=swept,
        anchor=bool(config.get("anchor")),
        reading=config.get("reading") or "",
        fitted=isinstance(method, CorpusFit),
        method=method,
        reference_seconds=seconds,
    )


def _name(family: str, values: Mapping[str, Any]) -> str:
    name = "_".join([family, *(f"{key}={show(value)}" for key, value in values.items())])
    if not name.strip(". "):
        raise UserError(f"method.name={family}: should be a name")
    return re.sub(r"[\x00-\x1f]", " ", name)
