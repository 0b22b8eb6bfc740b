"""The voice-conversion benchmark: `evaluate` systems, `load` a run, or use a `Scorer` on clips."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from statevc_bench.api import Run, Scorer, evaluate, load

__all__ = ["Run", "Scorer", "evaluate", "load"]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that a command's --help doesn't wait for pandas."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("statevc_bench.api"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
