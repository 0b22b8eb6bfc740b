"""Count a clip's kernel launches, waits and memory traffic on the simulated GPU. No time is taken.

    python -m scripts.speed.counts MODELS_DIR

The clips are Table 1's 7 feature methods on 39 targets, for sources of three lengths.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate

from scripts.simulated_gpu import STATE, install
from scripts.speed.seeded import ForcedWhisper
from statevc.backbones.hifigan import HOP, HifiGan
from statevc.backbones.paper import HIFIGAN
from statevc.compute.runtime import Runtime
from statevc.weights.checkpoint import read_checkpoint
from statevc_bench.judges.whisper import Whisper
from statevc_bench.judges.whisper_decoding import load_model
from statevc_bench.run.pipeline import GPU_BATCH

FRAMES = [frames for frames in (190, 370, 760) for _ in range(7 * 39)]  # their mean is test-clean's
_totals: defaultdict[str, Counter[str]] = defaultdict(Counter)


@contextmanager
def _counting(stage: str) -> Iterator[None]:
    outer, STATE.counts = STATE.counts, _totals[stage]
    yield
    STATE.counts = outer


class _Counted(ForcedWhisper):
    def _decode(self, count: int) -> list[list[int]]:
        with _counting("Whisper's decoder"):
            return super()._decode(count)


def main(models_dir: Path) -> None:
    install()
    runtime = Runtime(models_dir, "cuda")
    device, STATE.shapes_only = runtime.device, True
    vocoder = HifiGan(read_checkpoint(HIFIGAN.path(models_dir))["generator"], runtime)
    vocoder._unchecked = 0
    whisper = _Counted(
        load_model(Whisper().weights[0].path(models_dir), device), "en", "transcribe"
    )
    for start in range(0, len(FRAMES), GPU_BATCH):
        batch = FRAMES[start : start + GPU_BATCH]
        features = [torch.empty(frames, 1024, device=device) for frames in batch]
        with _counting("vocoder"):
            vocoder.vocode(features)
        with _counting("Whisper's encoder"):
            whisper.transcribe([np.zeros(frames * HOP, np.float32) for frames in batch])
    rows = [
        [
            stage,
            *(own[key] / len(FRAMES) for key in ("launches", "syncs")),
            own["bytes"] / 1e9 / len(FRAMES),
        ]
        for stage, own in _totals.items()
    ]
    print(tabulate(rows, ["A clip", "Launches", "Syncs", "GB"], "github", floatfmt=".2f"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
