"""Users' code at work in one process: its open sessions, and the traces that its results leave."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from statevc.io.errors import UserError
from statevc_bench.corpora.ids import file_name
from statevc_bench.store import keys
from statevc_bench.store.segments import Store
from statevc_bench.systems.errors import OwnError
from statevc_bench.systems.own import OwnCode
from statevc_bench.systems.sessions import Live, Session, UserClass, open_session

SKETCH_LENGTH = 13
ROUNDING = 1e-3  # of an output's norm
Trace = dict[str, Any]


class Sessions:
    """One system is open at a time, and is released before the next. Judges stay open."""

    def __init__(self, logs: Path) -> None:
        self.logs = logs  # a folder
        self._open: dict[OwnCode, Session] = {}
        self._system: OwnCode | None = None

    def log(self, code: OwnCode) -> Path:
        return self.logs / f"{file_name(code.name)}.log"

    def release_system(self) -> None:
        if self._system:
            self._open.pop(self._system).close()
        self._system = None

    @contextmanager
    def using(self, code: UserClass | Live, is_judge: bool = False) -> Iterator[Session]:
        if code not in self._open:
            if not is_judge:
                self.release_system()
                self._system = code
            self._open[code] = open_session(code, self.log(code))
        try:
            yield self._open[code]
        except UserError as error:
            if code.in_process:  # a wrong shape, say, stops such a run as an exception does
                raise OwnError(error) from None
            raise

    def close(self) -> None:
        self._system = None
        while self._open:
            self._open.popitem()[1].close()


def trace(output: ArrayLike, modules: dict[str, str], store: Store) -> Trace:
    """What a later run needs to tell whether the user's code still gives this output.

    The sketch sums every 13th value. Two sketches differ by about as much as their outputs do.
    """
    values = np.asarray(output).ravel()
    whole = len(values) // SKETCH_LENGTH * SKETCH_LENGTH
    sketch = values[:whole].reshape(-1, SKETCH_LENGTH).sum(0, dtype=np.float64)
    sketch[: len(values) - whole] += values[whole:]
    if (key := keys.key("modules", modules)) not in store:
        store.put(key, dict(modules))
    norm = float(np.sqrt(np.einsum("i,i", values, values, dtype=np.float64)))
    return {"size": len(values), "norm": norm, "sketch": sketch.tolist(), "modules": key}


def agree(one: Trace, other: Trace) -> bool:
    gap = np.linalg.norm(np.subtract(one["sketch"], other["sketch"]))
    return bool(one["size"] == other["size"] and gap <= ROUNDING * one["norm"])
