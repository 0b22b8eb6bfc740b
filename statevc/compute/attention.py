"""Attention over a thousand frames or more. On a CPU, torch's own is half as fast as these."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from statevc.compute.layers import Dense, has_onednn

QUERIES_AT_ONCE = 500  # their scores stay in cache


def long_attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Unmasked scaled dot-product attention on [B, heads, T, width]."""
    if not has_onednn(queries):
        return scaled_dot_product_attention(queries, keys, values)
    mixed = torch.empty_like(queries)
    for clip in zip(queries, keys, values, mixed, strict=True):
        for q, k, v, out in zip(*clip, strict=True):
            score, mix = Dense(k * k.shape[1] ** -0.5), Dense(v.T)
            for start in range(0, len(q), QUERIES_AT_ONCE):
                scores = score(q[start : start + QUERIES_AT_ONCE].contiguous())
                out[start : start + QUERIES_AT_ONCE] = mix(torch.softmax(scores, -1, out=scores))
    return mixed


class Memories:
    """A batch of clips' frames [T, width], which are both keys and values for a few queries.

    They are held about their mean. That changes no weight, and leaves less for 16 bits to round.
    """

    def __init__(self, clips: Sequence[Tensor], dtype: torch.dtype) -> None:
        frames = torch.stack(list(clips))
        self._means, self._dtype = frames.mean(1, keepdim=True), dtype
        self._frames = frames.sub_(self._means).to(dtype)
        self._packed = [(Dense(x), Dense(x.T)) for x in self._frames] if has_onednn(frames) else []

    def attend(self, queries: Tensor) -> Tensor:
        """Each clip's queries [B, n, width] to their weighted means of its frames."""
        queries = queries.to(self._dtype)
        if self._packed:
            rows = zip(queries, self._packed, strict=True)
            mixed = torch.stack([mix(score(own).softmax(-1)) for own, (score, mix) in rows])
        else:
            mixed = (queries @ self._frames.mT).softmax(-1) @ self._frames
        return mixed + self._means

    def replace_by_last(self, row: int) -> None:
        """Drop a clip. The last one takes its place."""
        self._means[row] = self._means[-1]
        self._means = self._means[:-1]
        if self._packed:
            self._packed[row] = self._packed[-1]
            self._packed.pop()
        else:
            self._frames[row] = self._frames[-1]
            self._frames = self._frames[:-1]
