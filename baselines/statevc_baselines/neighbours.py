"""Cosine neighbours. Norms are floored, and the lower index wins a tie."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

MAX_SCORES = 1 << 24  # similarities held at once, so memory doesn't grow with T × N


def unit(frames: Tensor) -> Tensor:
    """Scale each row to length 1, in float64, where no float32 row's norm overflows."""
    rows = frames.double()
    norms: Tensor = rows.norm(dim=1, keepdim=True)
    return rows / norms.clamp_min(1e-12)


def largest(scores: Tensor, k: int) -> Tensor:
    """Return the columns [T, min(k, N)] of each row's largest scores [T, N], best first."""
    import torch

    scores, columns = scores.clone(), []
    for _ in range(min(k, scores.shape[1])):  # unlike topk, argmax promises the first of a tie
        columns.append(scores.argmax(1, keepdim=True))
        scores.scatter_(1, columns[-1], -torch.inf)
    return torch.cat(columns, dim=1)


def nearest(queries: Tensor, pool: Tensor, k: int) -> Tensor:
    """Return for each query [T, D] the indices [T, min(k, N)] of its nearest pool rows [N, D]."""
    import torch

    candidates = unit(pool).float().T
    chunks = queries.split(max(MAX_SCORES // len(pool), 1))
    return torch.cat([largest(unit(chunk).float() @ candidates, k) for chunk in chunks])


def weighted_rows(pool: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """Return Σ_j weights[t, j] · pool[indices[t, j]] as [T, D], without a [T, k, D] copy."""
    import torch

    return torch.nn.functional.embedding_bag(
        indices, pool, mode="sum", per_sample_weights=weights.to(pool.dtype)
    )
