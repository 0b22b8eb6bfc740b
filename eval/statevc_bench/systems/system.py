"""A system: one method with one choice of settings, and so one row of a table."""

from dataclasses import dataclass, field
from typing import Any

Setting = str | int | float | bool | None


@dataclass(frozen=True)
class SystemInfo:
    """What run.json says of a system. Names are free; `builtin` and `changes` say what ran."""

    name: str  # in scores.csv and audio/
    label: str  # in tables and figures
    builtin: str = ""  # the class that ran, if it is one of this project's
    changes: dict[str, Any] = field(default_factory=dict)  # from that class's defaults
    settings: dict[str, Any] = field(default_factory=dict)
    swept: dict[str, Setting] = field(default_factory=dict)
    is_default: bool = False  # whether its settings are those of its config
    anchor: bool = False
    reading: str = ""  # what we had to choose because no code or text settles it
    fit: dict[str, Any] | None = None  # the data that it was fitted on

    @property
    def is_repeatable(self) -> bool:
        """Whether its settings alone decide its audio, but for rounding."""
        return self.builtin not in ("", "Folder", "Column", "Command")

    def is_(self, builtin: str, changes: dict[str, Any] | None = None) -> bool:
        return (self.builtin, self.changes) == (builtin, changes or {})


@dataclass(frozen=True, kw_only=True)
class System(SystemInfo):
    method: Any

    @property
    def reference_seconds(self) -> float | None:
        return self.settings.get("reference_seconds")

    @property
    def strength(self) -> float | None:
        """How far a feature method moves the voice; None for other systems."""
        return getattr(self.method, "effective_strength", None)
