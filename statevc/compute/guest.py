"""Running inside someone else's program, such as a notebook or a training loop."""

import functools
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from statevc.compute.runtime import use_full_fp32

# Under torch.backends, each before those that inherit its `fp32_precision`.
_BACKENDS = (
    *("", "cudnn", "mkldnn", "cuda.matmul", "cudnn.conv", "cudnn.rnn"),
    *("mkldnn.matmul", "mkldnn.conv", "mkldnn.rnn"),
)


@contextmanager
def as_guest() -> Iterator[None]:
    """Compute with our torch settings, then restore the caller's, and their random state."""
    import torch

    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.enter_context(torch.random.fork_rng(gpus))
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        undo.enter_context(_precision_restored())
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                undo.enter_context(torch.autocast(device, enabled=False))
        if torch.get_default_device().type != "cpu":
            undo.enter_context(torch.device("cpu"))
        torch.set_default_dtype(torch.float32)
        use_full_fp32()
        yield


@contextmanager
def _precision_restored() -> Iterator[None]:
    import torch

    backends: list[Any] = [
        functools.reduce(getattr, filter(None, name.split(".")), torch.backends)
        for name in _BACKENDS
    ]
    newer = [backend.fp32_precision for backend in backends]
    # torch refuses to read an older switch once a newer one contradicts it.
    matmul, cudnn = "highest", True
    with suppress(RuntimeError):
        matmul = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        cudnn = torch.backends.cudnn.allow_tf32
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(matmul)
        torch.backends.cudnn.allow_tf32 = cudnn
        for backend, value in zip(backends, newer, strict=True):
            if backend.fp32_precision != value:
                backend.fp32_precision = value
