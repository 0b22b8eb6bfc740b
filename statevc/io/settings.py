"""Frozen dataclasses whose values are checked when they are made."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar, cast, dataclass_transform

import pydantic
from pydantic import BeforeValidator, Field

from statevc.io.errors import UserError

T = TypeVar("T")


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


_NUMBER = BeforeValidator(_not_a_switch)
Count = Annotated[int, Field(ge=1), _NUMBER]
Whole = Annotated[int, Field(ge=0), _NUMBER]
Fraction = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False), _NUMBER]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), _NUMBER]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), _NUMBER]

_CONFIG = pydantic.ConfigDict(extra="forbid", defer_build=True)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def settings(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass that raises ValueError on a value outside its annotation."""
    return cast(type[T], pydantic.dataclasses.dataclass(cls, frozen=True, config=_CONFIG))


@contextmanager
def checking(prefix: str, spell: Callable[[str], str] = str) -> Iterator[None]:
    """Reword a settings error as `<prefix><spell(key)>=<value>: <what it should be>`."""
    try:
        yield
    except pydantic.ValidationError as error:
        lines = []
        for fault in error.errors():
            key, value = spell(".".join(map(str, fault["loc"]))), fault["input"]
            whole_group = fault["type"] == "missing" or isinstance(value, dict)
            cause = fault["msg"].removeprefix("Input ").removeprefix("Value error, ")
            lines.append(f"{prefix}{key}{'' if whole_group else f'={value}'}: {cause}")
        raise UserError("\n".join(lines)) from None
