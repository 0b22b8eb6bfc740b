"""USCF, Universal Speech Content Factorization (Xinyuan et al., arXiv:2603.08977), with W1."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field
from typing import TYPE_CHECKING, Any

import numpy as np

from statevc.backbones.base import Encoded
from statevc.features import FeatureMethod, FramePair
from statevc.io.errors import UserError
from statevc.io.settings import Count, Fraction, settings
from statevc_baselines.interfaces import CorpusFit
from statevc_baselines.neighbours import nearest

if TYPE_CHECKING:
    from torch import Tensor

MAX_REFERENCE_FRAMES = 500


@settings
class Uscf(FeatureMethod):
    """Project frames to content with W1, and back with a map fitted on the reference."""

    w1: Any = field(repr=False)  # [D, r], a tensor or an array, from `fit_w1`
    max_frames: Count = MAX_REFERENCE_FRAMES

    def convert(self, pair: FramePair) -> Tensor:
        import torch

        x, y = pair.source, pair.reference[: self.max_frames]
        w1 = torch.as_tensor(self.w1).to(x)
        if w1.ndim != 2 or len(w1) != x.shape[1]:
            raise UserError(f"W1 is {list(w1.shape)}, but features have {x.shape[1]} dimensions")
        content = (y @ w1).double()
        cutoff = torch.finfo(torch.float32).eps * max(content.shape)  # the release is in float32
        inverse: Tensor = torch.linalg.pinv(content, rtol=cutoff)
        return x @ w1 @ (inverse.float() @ y)


def fit_w1(speakers: Iterable[Tensor], count: int, rank: int) -> Tensor:
    """Fit W1 [D, rank] on `count` speakers' features [frames, D], of whom the first is the anchor.

    Speakers are read one at a time; the largest array is [anchor frames, count × D], in float32.
    """
    import torch
    from sklearn.utils.extmath import randomized_svd

    for j, frames in enumerate(speakers):
        if j == 0:
            anchor, (n, width) = frames, frames.shape
            if rank > min(n, width):
                raise UserError(f"USCF's rank {rank} exceeds the anchor's {n} × {width} features")
            aligned = np.empty((n, count, width), np.float32)
            gram = anchor.new_zeros((width, width), dtype=torch.float64)
            total = anchor.new_zeros((n, width), dtype=torch.float64)
        matched = frames[nearest(anchor, frames, 1)[:, 0]].double()  # A_j
        aligned[:, j] = matched.cpu().numpy()
        gram += matched.T @ matched
        total += matched
    u, singular, _ = randomized_svd(aligned.reshape(n, -1), rank, random_state=0)
    content = total.new_tensor(u * singular)
    w1: Tensor = torch.linalg.pinv(gram, hermitian=True) @ (total.T @ content)
    return w1.float()


@settings
class UscfFit(CorpusFit):
    """USCF as the benchmark runs it: W1 is fitted on first use."""

    rank: Count = 75
    max_frames: Count = MAX_REFERENCE_FRAMES
    strength: Fraction = 1.0

    @property
    def fit_settings(self) -> dict[str, object]:
        return {"rank": self.rank}

    def fit(self, speakers: Iterable[Tensor], count: int) -> Encoded:
        return {"w1": fit_w1(speakers, count, self.rank).cpu().numpy()}

    def method(self, fitted: Encoded) -> Uscf:
        return Uscf(fitted["w1"], self.max_frames, strength=self.strength)
