"""Errors that the user can fix, and how the commands show them."""

import io
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

MAX_LISTED = 50


class UserError(ValueError):
    """Bad input, settings or environment. The message names the file or key, and the cause."""


def describe(error: Exception) -> str:
    """Return one line that says what went wrong."""
    text = " ".join(str(error).split())
    return text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"


@contextmanager
def command() -> Iterator[None]:
    """Run a command: notices go to standard error, and expected errors show no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a locale without λ mustn't cost the table
    handler = logging.StreamHandler()
    logger = logging.getLogger("statevc")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        print("interrupted; the same command continues from here", file=sys.stderr)
        sys.exit(130)
    finally:
        logger.removeHandler(handler)


def raise_all(problems: Sequence[str]) -> None:
    """Raise one error that lists the problems, if there are any."""
    lines = list(problems[:MAX_LISTED])
    if len(problems) > MAX_LISTED:
        lines.append(f"and {len(problems) - MAX_LISTED} more")
    if lines:
        raise UserError("\n".join(lines))
