"""Wall time per stage, without overlap: a stage inside another stops the outer one's clock."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_running: ContextVar["Stopwatch | None"] = ContextVar("stopwatch", default=None)


class Stopwatch:
    """While it is entered, the `stage` blocks of this thread add their time to `seconds`."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._stage = "other"
        self._since = self._started = time.perf_counter()

    def __enter__(self) -> "Stopwatch":
        self._token = _running.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _running.reset(self._token)

    @property
    def total(self) -> float:
        return time.perf_counter() - self._started

    def settle(self) -> None:
        """Bring the running stage's time up to date."""
        self.switch(self._stage)

    def switch(self, name: str) -> str:
        """Charge the time from now on to `name`, and return the stage that it replaces."""
        now, previous = time.perf_counter(), self._stage
        self.seconds[previous] += now - self._since
        self._stage, self._since = name, now
        return previous


def apportion(name: str, shares: Mapping[str, float]) -> None:
    """Hand the time of stage `name` to other stages, in proportion to `shares`."""
    if (watch := _running.get()) and (total := sum(shares.values())):
        waited = watch.seconds.pop(name, 0.0)
        for other, share in shares.items():
            watch.seconds[other] += waited * share / total


@contextmanager
def stage(name: str) -> Iterator[None]:
    watch = _running.get() or Stopwatch()
    outer = watch.switch(name)
    try:
        yield
    finally:
        watch.switch(outer)
