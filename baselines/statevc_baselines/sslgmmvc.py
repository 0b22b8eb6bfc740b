"""SSL-GMMVC (Tanabu, Nishijima, Saito and Minematsu, arXiv:2606.10317): CrossDiag with K = 1."""

from __future__ import annotations

from typing import TYPE_CHECKING

from statevc.features import FeatureMethod, FramePair
from statevc.io.settings import Count, settings
from statevc_baselines.neighbours import nearest, weighted_rows

if TYPE_CHECKING:
    from torch import Tensor

MIN_VARIANCE = 1e-6


@settings
class SslGmmVC(FeatureMethod):
    """Regress each column on its own, over frames that are neighbours in either direction.

    With one component, the method's EM has this closed form.
    """

    neighbours: Count = 4

    def convert(self, pair: FramePair) -> Tensor:
        import torch

        x, y = pair.source.double(), pair.reference.double()
        n = len(y)
        forward = nearest(pair.source, pair.reference, self.neighbours)  # [T, k], rows of y
        backward = nearest(pair.reference, pair.source, self.neighbours)  # [N, k], rows of x
        # A match that is found both ways counts once, as a forward one.
        own = torch.arange(n, device=y.device).view(n, 1, 1)
        new = (forward[backward] != own).all(-1).double()  # [N, k]
        count = forward.numel() + new.sum()

        # How often each frame is matched, which gives the moments without listing the matches.
        x_weights = x.new_full((len(x),), forward.shape[1])
        x_weights.index_add_(0, backward.flatten(), new.flatten())
        y_weights = forward.flatten().bincount(minlength=n) + new.sum(1)
        y_mean = y_weights @ y / count
        x, y = x - x_weights @ x / count, y - y_mean
        variance = x_weights @ x.square() / count
        covariance = (
            weighted_rows(y, forward, x.new_ones(forward.shape)).mul_(x).sum(0)
            + weighted_rows(x, backward, new).mul_(y).sum(0)
        ) / count
        return x.mul_(covariance / variance.clamp_min(MIN_VARIANCE)).add_(y_mean)
