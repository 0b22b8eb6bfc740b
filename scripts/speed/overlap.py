"""How busy a run keeps a GPU's thread, with each network replaced by a wait of its estimated time.

    python -m scripts.speed.overlap DATA_ROOT [SCALE]

The run has Table 1's seven feature methods. Its GMM fits, rounding, hashing, storing and edit
counts are real, on WORLD's features at WavLM's frame rate. The waits are estimates for an H100, not
measurements. SCALE stretches them, so that a machine with few cores can feed them.
"""

import dataclasses
import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import numpy as np
import torch
from tabulate import tabulate

from statevc import FeatureMethod, FramePair, States, StateVC, settings
from statevc.backbones.world import World
from statevc.compute.runtime import Model, Runtime
from statevc_bench.config.compose import Configs, expand
from statevc_bench.config.setup import load_setup
from statevc_bench.run import helpers, pipeline
from statevc_bench.run.runner import Runner
from statevc_bench.systems.system import System

MILLISECONDS = {"method": 0.6, "vocoder": 2.2, "whisper": 3.4, "speaker": 0.5}  # a clip
SOURCES = 16
_NOISE = np.random.default_rng(0).normal(0, 0.1, 1 << 20).astype(np.float32)


class Gpu:
    scale, busy, numbers = 1.0, 0.0, itertools.count()

    @classmethod
    def work(cls, network: str, clips: int) -> None:
        seconds = MILLISECONDS[network] * clips * cls.scale / 1000
        cls.busy += seconds
        time.sleep(seconds)


@settings
class Waiting(Model[Any, Any]):
    network: str

    def load(self, runtime: Runtime) -> Callable[[Sequence[Any]], list[Any]]:
        def run(batch: Sequence[Any]) -> list[Any]:
            Gpu.work(self.network, len(batch))
            return [self._output(item, next(Gpu.numbers)) for item in batch]

        return run

    def _output(self, item: Any, number: int) -> Any:
        """Each clip and transcript differs, so that none is spared any work."""
        if self.network == "vocoder":
            return _NOISE[number : number + 320 * len(item.features)]
        if self.network == "speaker":
            return {"embedding": _NOISE[number : number + 512]}
        return f"{number} " + "Whisper heard these words. " * (len(item) // 24_000)


@settings
class Backbone(World):
    @property
    def vocoder(self) -> Any:
        return Waiting("vocoder")


@settings
class Baseline(FeatureMethod):
    number: int

    def convert(self, pair: FramePair) -> torch.Tensor:
        Gpu.work("method", 1)
        return pair.source


@settings
class OnlyFits(StateVC):
    def apply_states(self, pair: FramePair, states: States) -> torch.Tensor:
        Gpu.work("method", 1)
        return pair.source


def measure(data_root: str, cache_dir: str, count: int, seed: int) -> tuple[float, float, float]:
    """Return the busy share, and milliseconds a clip: in all, and of that thread's own CPU time."""
    overrides = [
        "stack=embedded",
        f"data.root={data_root}",
        f"cache_dir={cache_dir}",
        "audio.keep=0",
    ]
    setup = load_setup(expand(overrides, multirun=False)[0], Configs())
    methods = [*(Baseline(7 * seed + i) for i in range(6)), OnlyFits(eps=seed + 1)]
    judges = zip(setup.measures, ("speaker", "whisper"), strict=True)
    setup = dataclasses.replace(
        setup,
        backbone=Backbone(frame_ms=20),
        systems=[System(str(i), str(i), method=method) for i, method in enumerate(methods)],
        measures=[dataclasses.replace(own, judge=Waiting(name)) for own, name in judges],
    )
    with (
        Runner(setup) as runner,
        mock.patch.object(pipeline, "helper_count", return_value=count),
        mock.patch.object(pipeline, "CPU_BATCH", pipeline.GPU_BATCH),
    ):
        pairs = runner.pairs(0)
        sources = list(dict.fromkeys(pair.source for pair in pairs))[:SOURCES]
        plan = runner.plan([pair for pair in pairs if pair.source in sources])
        clips = plan.unfinished()
        pipeline.Pipeline(runner.workspace).encode(clips)
        threads, Gpu.busy = torch.get_num_threads(), 0.0
        torch.set_num_threads(1)
        start, own = time.perf_counter(), time.thread_time()
        rows = plan.rows(runner.work(clips))
        wall, own = time.perf_counter() - start, time.thread_time() - own
        torch.set_num_threads(threads)
    assert not any(row["error"] for row in rows)
    return Gpu.busy / wall, 1000 * wall / len(clips), 1000 * own / len(clips)


def main(data_root: str, scale: str = "1") -> None:
    Gpu.scale, count = float(scale), min(torch.get_num_threads() - 1, helpers.MAX_PROCESSES)
    with tempfile.TemporaryDirectory() as cache_dir:
        rows = [[n, *measure(data_root, cache_dir, n, seed)] for seed, n in enumerate((0, count))]
    header = ["Helpers", "Busy", "ms a clip", "of which its own CPU"]
    print(tabulate(rows, header, "github", floatfmt=("", ".1%", ".2f", ".2f")))


if __name__ == "__main__":
    main(*sys.argv[1:])
