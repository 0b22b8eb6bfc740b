"""Making the object that a config names, with its settings checked."""

import dataclasses
import importlib
from collections.abc import Callable, Mapping
from typing import Any

from statevc.io.errors import UserError
from statevc.io.settings import checking
from statevc.io.wording import unknown
from statevc_bench.store.keys import PACKAGES


def find_class(target: str) -> Any:
    module, _, name = target.rpartition(".")
    if module.partition(".")[0] not in PACKAGES:
        raise UserError(
            f"_target_={target}: is not one of the benchmark's classes, which are in "
            f"{', '.join(PACKAGES)}. "
            "Name your own method as path/to/file.py:Class or package.module:Class"
        )
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"_target_={target}: {error}") from None
    if not dataclasses.is_dataclass(found):
        raise UserError(f"_target_={target}: is not one of the benchmark's classes")
    return found


def build(
    cls: Any, values: Mapping[str, Any], prefix: str, spell: Callable[[str], str] = str
) -> Any:
    """Return `cls(**values)`. Errors name a value as `<prefix><spell(key)>`."""
    if not isinstance(values, Mapping):
        raise UserError(f"{prefix.rstrip('.')}={values}: set one of its keys, as {prefix}<key>=...")
    names = [field.name for field in dataclasses.fields(cls)]
    for name in values:
        if name not in names:
            raise unknown(
                f"{prefix}{name}: no such key", prefix + name, (prefix + n for n in names)
            )
    with checking(prefix, spell):
        return cls(**values)


def instantiate(config: Mapping[str, Any], prefix: str) -> Any:
    """Build the class that `_target_` names."""
    values = {key: value for key, value in config.items() if key != "_target_"}
    return build(find_class(config["_target_"]), values, prefix)
