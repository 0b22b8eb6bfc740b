"""kNN-VC (Baas, van Niekerk and Kamper, Interspeech 2023)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from statevc.features import FeatureMethod, FramePair
from statevc.io.settings import Count, settings
from statevc_baselines.neighbours import nearest, weighted_rows

if TYPE_CHECKING:
    from torch import Tensor


@settings
class KnnVC(FeatureMethod):
    """Replace each source frame by the mean of its k nearest reference frames."""

    k: Count = 4

    def convert(self, pair: FramePair) -> Tensor:
        indices = nearest(pair.source, pair.reference, self.k)
        weights = pair.reference.new_full(indices.shape, 1 / indices.shape[1])
        return weighted_rows(pair.reference, indices, weights)
