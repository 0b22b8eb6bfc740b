"""MKL-VC (Lobashev, Yermekova and Larchenko, Interspeech 2025)."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, ClassVar

from statevc.features import FeatureMethod, FramePair
from statevc.io.settings import Count, settings
from statevc.transport import column_blocks, monge_map

if TYPE_CHECKING:
    from torch import Tensor


@settings
class MklVC(FeatureMethod):
    """Gaussian optimal transport within blocks of k columns, consecutive in variance order."""

    k: Count = 2

    min_source_frames: ClassVar[int] = 3
    min_reference_frames: ClassVar[int] = 6

    def convert(self, pair: FramePair) -> Tensor:
        converted = pair.source.T.contiguous().clone()
        size = min(self.k, len(pair.reference) - 4)
        for columns in column_blocks(pair.variance_order, size):
            if columns.shape[1] == 1 < size:
                continue  # the release leaves a last lone column as it is
            x, y = pair.source.T[columns].double(), pair.reference.T[columns].double()  # [G, k, T]
            target_mean = y.mean(-1, keepdim=True)
            x, y = x.sub_(x.mean(-1, keepdim=True)), y.sub_(target_mean)
            p, q = x @ x.mT / (x.shape[-1] - 1), y @ y.mT / (y.shape[-1] - 1)
            a = monge_map(p, q, guard=lambda values: values.clamp_min(0) + sys.float_info.epsilon)
            converted[columns] = (a.mT @ x).add_(target_mean).float()
        return converted.T
