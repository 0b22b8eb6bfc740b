"""Taking an exception of a user's code past our handlers, so that it reaches them whole."""

from collections.abc import Iterator
from contextlib import contextmanager


class OwnError(BaseException):
    """Like KeyboardInterrupt, it ends the run and never counts as one pair's failure."""

    def __init__(self, original: Exception) -> None:
        self.original = original


@contextmanager
def own_errors_unwrapped() -> Iterator[None]:
    try:
        yield
    except OwnError as error:
        original = error.original
        context, suppressed = original.__context__, original.__suppress_context__
        try:
            raise original
        finally:  # as it was, without our wrapper in its story
            original.__context__, original.__suppress_context__ = context, suppressed
