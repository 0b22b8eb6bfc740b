"""Bounded pieces of work: batches of clips, and overlapping pieces of one long clip."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def batches(items: Iterable[T], size: Callable[[T], float], budget: float) -> Iterator[list[T]]:
    """Group consecutive items while a group, padded to its largest, stays within `budget`."""
    batch: list[T] = []
    largest = 0.0
    for item in items:
        if batch and max(largest, size(item)) * (len(batch) + 1) > budget:
            yield batch
            batch, largest = [], 0.0
        batch.append(item)
        largest = max(largest, size(item))
    if batch:
        yield batch


def pieces(length: int, longest: int, context: int) -> list[tuple[slice, slice]]:
    """Cut range(length) into even pieces of at most `longest`, each read with `context` around it.

    Return for each piece what to read, and which part of that to keep.
    """
    count = -(-length // longest)
    result = []
    for i in range(count):
        start, stop = i * length // count, (i + 1) * length // count
        first = max(start - context, 0)
        result.append(
            (slice(first, min(stop + context, length)), slice(start - first, stop - first))
        )
    return result
