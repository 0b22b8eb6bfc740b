"""What the worker process adds to a pair, for a class that does nothing."""

import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from scripts.speed.sample import Sample
from statevc_bench.run.own_code import trace
from statevc_bench.store.segments import Store
from statevc_bench.systems.sessions import UserClass, open_session

# test-clean's mean source and reference, with WavLM's 1,024 features every 20 ms.
SECONDS = (8.82, 6.91)
REPEATS = 200
NOTHING = """
class Nothing:
    def __call__(self, source, reference):
        return source
    def convert_audio(self, source, reference):
        return source, 16000
"""


def overhead(_: Sample) -> list[tuple[str, float]]:
    """The mean milliseconds to send a pair, get the result, and take its trace."""
    import torch

    requests: dict[str, tuple[Any, ...]] = {
        "convert_features": ("cpu", *(torch.randn(round(s * 50), 1024) for s in SECONDS)),
        "convert_audio": tuple(np.ones(round(s * 16_000), np.float32) for s in SECONDS),
    }
    rows = []
    with tempfile.TemporaryDirectory() as work:
        Path(work, "nothing.py").write_text(NOTHING)
        code, store = UserClass("Nothing", "nothing:Nothing", work), Store(Path(work))
        with closing(open_session(code, Path(work, "log"))) as session:
            for request, inputs in requests.items():
                times = []
                for seed in range(REPEATS + 1):
                    start = time.perf_counter()
                    trace(session.ask(request, seed, *inputs)[0], session.modules, store)
                    times.append(time.perf_counter() - start)
                rows.append((request.removeprefix("convert_"), 1000 * statistics.mean(times[1:])))
    return rows
