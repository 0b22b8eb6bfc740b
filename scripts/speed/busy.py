"""The pipeline on a machine that others use too."""

import subprocess
import sys
from contextlib import ExitStack

import torch

from scripts.speed.isolation import isolated
from scripts.speed.sample import Sample

BUSY_PROCESSES, PAIRS = 10, 10


def slowdown(sample: Sample, stack: str, precision: str) -> float:
    """How many times slower it is beside busy processes than its share of the cores explains."""

    def seconds() -> float:
        arm = isolated("ours:pipeline", sample, stack, precision, range(PAIRS), "busy")[0]
        return float(sum(arm["seconds"].values()))

    alone = seconds()
    with ExitStack() as busy:
        for _ in range(BUSY_PROCESSES):
            process = busy.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            busy.callback(process.kill)
        crowded = seconds()
    threads = torch.get_num_threads()
    return crowded / alone * threads / (threads + BUSY_PROCESSES)
