"""The feature methods alone, on one thread, for 370 frames of 1,024 dimensions on each side."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from scripts.speed.sample import Sample
from statevc import StateVC
from statevc.backbones.paper import WavLMHifiGan
from statevc.compute.runtime import Runtime
from statevc.features import FramePair
from statevc.io import audio
from statevc_baselines import KDot, KnnVC, LinearVC, MklVC, SslGmmVC, Uscf

FRAMES = 370
REPEATS = 10


def _milliseconds(run: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS + 1):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return 1000 * statistics.median(times[1:])


def feature_methods(sample: Sample) -> list[tuple[str, float]]:
    encode, pair = WavLMHifiGan().encoder.load(Runtime(sample.models_dir, "cpu")), sample.pairs[-1]
    waves = [
        np.concatenate([audio.read(u.path) for u in own])[: FRAMES * 320 + 80]
        for own in ((pair.source, pair.source), (pair.reference, *pair.spare[:1]))
    ]
    x, y = (torch.tensor(encoded["features"]) for encoded in encode(waves))
    torch.set_num_threads(1)
    methods = {
        "StateVC Mean": StateVC(),
        "StateVC Diagonal": StateVC(transform="diagonal"),
        "StateVC Block": StateVC(transform="block"),
        "kNN-VC": KnnVC(),
        "LinearVC": LinearVC(),
        "MKL-VC": MklVC(),
        "USCF": Uscf(torch.randn(x.shape[1], 75)),
        "SSL-GMMVC": SslGmmVC(),
        "kDOT": KDot(),
    }
    rows = [(name, _milliseconds(partial(method, x, y))) for name, method in methods.items()]
    fitted = partial(StateVC(transform="block").apply, FramePair(x, y))
    return [*rows, ("Block, once its states are fitted", _milliseconds(fitted))]
