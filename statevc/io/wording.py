"""Counts, sizes and choices, as messages and tables say them."""

import difflib
from collections.abc import Iterable

from statevc.io.errors import UserError


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def readable(size: float) -> str:
    from tqdm import tqdm

    return str(tqdm.format_sizeof(size, "B"))


def check_known(what: str, names: Iterable[str], valid: Iterable[str]) -> None:
    """Refuse the first of `names` that isn't `valid`. The message is `what`, then that name."""
    choices = set(valid)
    for name in names:
        if name not in choices:
            raise unknown(f"{what} {name}", name, choices)


def unknown(what: str, name: str, valid: Iterable[str]) -> UserError:
    """The error for a `name` that is not among the `valid` ones, with the closest of them."""
    choices = sorted(valid)
    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    guess = f" Did you mean {folded[close[0]]}?" if close else ""
    return UserError(f"{what}.{guess} Valid: {', '.join(choices) or 'none'}")
