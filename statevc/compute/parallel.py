"""Keeping the hardware busy: padded batches on a GPU, and a clip per core on a CPU."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from statevc.compute.batching import batches

In = TypeVar("In")
Out = TypeVar("Out")


@contextmanager
def one_thread() -> Iterator[None]:
    """For small operations. Their threads would mostly wait for each other, and on a busy machine
    for very long. Sums also come out the same whatever the number of cores."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def side_by_side(
    function: Callable[[In], Out], items: Sequence[In], size: Callable[[In], float]
) -> list[Out]:
    """Map `function`, which must release the GIL, over `items` on the threads that torch may use.

    A clip that stays on one core stays in that core's cache and waits for no other core, which
    is faster than spreading each operation over all of them.
    """
    import torch

    threads = torch.get_num_threads()
    workers = min(threads, len(items))
    run = torch.inference_mode()(function)
    if workers <= 1:
        return [run(item) for item in items]

    def share_threads() -> None:
        torch.get_num_threads()  # a thread's first call sets its count, and would undo ours
        torch.set_num_threads(threads // workers)

    pool = ThreadPoolExecutor(workers, initializer=share_threads)
    try:
        largest_first = sorted(range(len(items)), key=lambda i: -size(items[i]))
        futures = {i: pool.submit(run, items[i]) for i in largest_first}
        return [futures[i].result() for i in range(len(items))]
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def one_thread_each(
    function: Callable[[In], Out], items: Sequence[In], size: Callable[[In], float], on_gpu: bool
) -> list[Out]:
    """Map a small network, which takes no batches, over `items`. See `one_thread`."""
    if on_gpu:
        return [function(item) for item in items]
    return side_by_side(one_thread()(function), items, size)


def run_batches(
    forward: Callable[[list[In]], Iterable[Out]],
    items: Sequence[In],
    size: Callable[[In], float],
    budget: float,
) -> list[Out]:
    """Run a network over `items` in padded batches of a total `size` within `budget`.

    A budget of 0 is for a CPU: nothing is padded, and the items run side by side.
    """
    if budget == 0:
        return side_by_side(lambda item: next(iter(forward([item]))), items, size)
    return [out for batch in batches(items, size, budget) for out in _halving(forward, batch)]


def _halving(forward: Callable[[list[In]], Iterable[Out]], batch: list[In]) -> list[Out]:
    """Run a batch, in halves if it doesn't fit in the GPU's memory."""
    import torch

    try:
        return list(forward(batch))
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
    # Outside the handler, whose traceback keeps the failed attempt's tensors alive.
    half = len(batch) // 2
    return _halving(forward, batch[:half]) + _halving(forward, batch[half:])
