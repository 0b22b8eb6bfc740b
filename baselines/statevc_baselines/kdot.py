"""kDOT (Selitskiy and Kocharekar, arXiv:2505.04382).

No code was released. The cost, the regulariser and the stopping rule are our assumptions.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from statevc.features import FeatureMethod, FramePair
from statevc.io.errors import UserError
from statevc.io.settings import Count, Positive, settings
from statevc_baselines.neighbours import largest, unit, weighted_rows

if TYPE_CHECKING:
    from torch import Tensor

MAX_STEPS = 1000
TOLERANCE = 1e-9  # on the Euclidean error of the plan's column sums
MAX_PLAN = 200_000_000  # entries; 1.6 GB, held twice


@settings
class KDot(FeatureMethod):
    """Replace each source frame by the k reference frames to which it sends the most mass."""

    k: Count = 4
    regulariser: Annotated[Positive, Field(ge=0.005)] = 0.1  # η; below, exp(−2/η) nears underflow

    def plan(self, source: Tensor, reference: Tensor) -> Tensor:
        """Return Sinkhorn's plan [T, N] between uniform marginals, for the cost 1 − cos."""
        t, n = len(source), len(reference)
        if t * n > MAX_PLAN:
            raise UserError(f"kDOT's plan of {t} × {n} frames exceeds {MAX_PLAN:,} entries")
        kernel = (unit(source) @ unit(reference).T).sub_(1).div_(self.regulariser).exp_()
        u = kernel.new_full((t,), 1 / t)
        arriving = u @ kernel
        for _ in range(MAX_STEPS):
            v = (1 / n) / arriving
            u = (1 / t) / (kernel @ v)
            arriving = u @ kernel
            if (arriving * v - 1 / n).norm() <= TOLERANCE:
                break
        return kernel.mul_(u[:, None]).mul_(v)

    def convert(self, pair: FramePair) -> Tensor:
        plan = self.plan(pair.source, pair.reference)
        indices = largest(plan, self.k)
        mass = plan.gather(1, indices)
        return weighted_rows(pair.reference, indices, mass / mass.sum(1, keepdim=True))
