"""LinearVC (Kamper, van Niekerk, Zaïdi and Carbonneau, Interspeech 2025), fitted one-shot."""

from __future__ import annotations

from typing import TYPE_CHECKING

from statevc.features import FeatureMethod, FramePair
from statevc.io.settings import Count, settings
from statevc_baselines.neighbours import nearest, unit

if TYPE_CHECKING:
    from torch import Tensor


@settings
class LinearVC(FeatureMethod):
    """Apply the minimum-norm least-squares map from source frames to their nearest references."""

    max_frames: Count = 8192  # of each side, for the fit

    def convert(self, pair: FramePair) -> Tensor:
        import torch

        x, y = pair.source[: self.max_frames], pair.reference[: self.max_frames]
        matches = y[nearest(x, y, 1)[:, 0]]
        if len(x) == len(pair.source) and _independent(x):
            return matches  # X W = M has an exact solution, so X W is M
        w: Tensor = torch.linalg.pinv(x.double()) @ matches.double()
        return pair.source.double() @ w


def _independent(rows: Tensor) -> bool:
    """Whether the rows are linearly independent by a wide margin; if in doubt, False."""
    import torch

    if len(rows) > rows.shape[1]:
        return False
    directions = unit(rows)
    gram = directions @ directions.T
    gram.diagonal().sub_(1e-10)  # still positive definite only if every eigenvalue exceeds this
    return bool(torch.linalg.cholesky_ex(gram).info == 0)
