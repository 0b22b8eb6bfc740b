"""The `condition` config: one condition, or lists of levels that give a run each."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from statevc.io.errors import UserError
from statevc_bench.config.objects import build
from statevc_bench.corpora.conditions import LEVELS, Condition
from statevc_bench.systems.finished import Finished
from statevc_bench.systems.system import System

MAX_LEVELS = 50


def conditions(config: Mapping[str, Any]) -> dict[str, Condition]:
    """Return each run's condition, by the name of its folder.

    The first has none of the listed levels. Each of the others has one of them.
    """
    lists = {key: config[key] for key in LEVELS if isinstance(config[key], list)}
    baseline: Condition = build(Condition, {**config, **dict.fromkeys(lists)}, "condition.")
    found = {"baseline": baseline}
    for key, levels in lists.items():
        levels = [level for level in levels if level is not None]
        if not 0 < len(levels) <= MAX_LEVELS:
            raise UserError(f"condition.{key}: give 1 to {MAX_LEVELS} values")
        for level in levels:
            own: Condition = build(Condition, asdict(baseline) | {key: level}, "condition.")
            found[f"{key}-{own.levels[key]:g}".replace("--", "-minus")] = own
    if baseline.noise and not any(own.is_noisy for own in found.values()):
        raise UserError("condition.noise needs condition.source_snr or condition.reference_snr")
    if baseline.noise and not baseline.noise.expanduser().is_dir():
        raise UserError(f"condition.noise={baseline.noise}: no such folder")
    return found


def check_fair(asked: Sequence[Condition], systems: Sequence[System], swept: bool) -> None:
    """Refuse a run whose rows would not all get the same inputs. `swept`: on the command line."""
    cut = [system for system in systems if system.reference_seconds]
    if cut and any(own.reference_seconds for own in asked):
        raise UserError(f"condition.reference_seconds: {cut[0].name} has a duration of its own")
    if swept and any(not (own.anchor or own.reference_seconds) for own in systems):
        raise UserError(
            "sweep.reference_seconds would cut the reference for one method only. "
            "To cut it for every row, use condition.reference_seconds"
        )
    if len(asked) > 1 and (outside := made_outside(systems)):
        raise UserError(
            f"{outside[0].name} is finished audio, made under one condition. Score each level in a "
            "run of its own; statevc-report then draws the plot from those runs"
        )


def made_outside(systems: Sequence[System]) -> list[System]:
    return [system for system in systems if isinstance(system.method, Finished)]
