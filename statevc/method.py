"""StateVC: fit shared states (Section 2.1), then move each frame by its states (2.2 and 2.3)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator

from statevc.features import FeatureMethod, FramePair
from statevc.io.settings import Count, Fraction, NonNegative, Positive, Whole, settings
from statevc.states import GmmSettings, Mixtures, States, smooth
from statevc.transforms import Moments, block_move, diagonal_move, mean_move

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from torch import Tensor

Transform = Literal["none", "mean", "diagonal", "block"]
Routing = Literal["soft", "hard"]
Side = Literal["source", "reference"]


def _odd(value: int) -> int:
    if value % 2 == 0:
        raise ValueError("should be odd")
    return value


@settings
class StateVC(FeatureMethod):
    """StateVC, with the paper's settings as defaults: `StateVC()(source, reference)`.

    A subclass may override `fit_states` or `move`, and add settings under `@settings`.
    """

    strength: Fraction = 1.0  # λ
    k_max: Count = 4  # K_max: the most states
    transform: Transform = "mean"
    routing: Routing = "soft"
    cluster_dim: Count = 24  # d_c: the columns that define the states
    n_min: Count = 20  # the fewest pooled frames in any state of a valid mixture
    m_min: NonNegative = 20.0  # the least posterior mass, on each side, for a state's own map
    smooth_window: Annotated[Count, AfterValidator(_odd)] = 5  # L
    block_size: Count = 2
    eps: Positive = 1e-4  # added to the variances in Diagonal and Block
    gmm_seed: Whole = 0
    gmm_n_init: Count = 3
    gmm_max_iter: Count = 100
    gmm_reg_covar: NonNegative = 1e-4

    min_source_frames: ClassVar[int] = 2  # one frame has no variance order

    @property
    def effective_strength(self) -> float:
        return 0.0 if self.transform == "none" else self.strength

    def convert(self, pair: FramePair) -> Tensor:
        return self.apply_states(pair, self.fit_states(pair))

    def fit_states(self, pair: FramePair) -> States:
        """Eqs. (1) to (3): one mixture on the pooled frames gives both sides' posteriors."""
        mixture = self.mixtures(pair, "source", "reference").select(self.k_max, self.n_min)
        source, reference = np.split(mixture.posteriors, [len(pair.source)])
        return States(smooth(source, self.smooth_window), smooth(reference, self.smooth_window))

    def apply_states(self, pair: FramePair, states: States) -> Tensor:
        """Eqs. (4) to (6) at λ = 1; `FeatureMethod.apply` scales the update by λ."""
        x, y = pair.source.double(), pair.reference.double()
        gamma_s, gamma_r = x.new_tensor(states.source), y.new_tensor(states.reference)
        routes = gamma_s
        if self.routing == "hard":
            routes = gamma_s.new_zeros(gamma_s.shape).scatter_(1, gamma_s.argmax(1, True), 1.0)
        converted = x.clone()
        for k in range(routes.shape[1]):
            source, reference = Moments(x, gamma_s[:, k]), Moments(y, gamma_r[:, k])
            if source.mass < self.m_min or reference.mass < self.m_min:
                move = y.mean(0) - x.mean(0)  # Eq. (5), second case
            else:
                move = self.move(pair, source, reference)
            converted.addcmul_(routes[:, k, None], move)  # the sum in Eq. (6)
        return converted

    def move(self, pair: FramePair, source: Moments, reference: Moments) -> Tensor:
        """How one state moves the source's frames, f_k(x) − x: float64 [D] or [Ts, D]."""
        if self.transform == "diagonal":
            return diagonal_move(source, reference, self.eps)
        if self.transform == "block":
            return block_move(source, reference, pair.variance_order, self.block_size, self.eps)
        return mean_move(source, reference)

    def start(self, pair: FramePair, pool: Executor) -> None:
        self.mixtures(pair, "source", "reference").start(self.k_max, self.n_min, pool)

    def mixtures(self, pair: FramePair, *sides: Side) -> Mixtures:
        """The candidates on the routing columns of `sides`, shared by all settings on this pair."""
        gmm = GmmSettings(self.gmm_seed, self.gmm_n_init, self.gmm_max_iter, self.gmm_reg_covar)

        def pool() -> Mixtures:
            columns = pair.variance_order[: self.cluster_dim]
            rows = [getattr(pair, side)[:, columns].cpu().numpy() for side in sides]
            return Mixtures(np.concatenate(rows, dtype=np.float64), gmm)

        return pair.shared((sides, self.cluster_dim, gmm), pool)

    def diagnostics(self, pair: FramePair) -> dict[str, Any]:
        """Describe the pair's states, under the names that the authors' converter uses."""
        mixtures = self.mixtures(pair, "source", "reference")
        chosen, states = mixtures.select(self.k_max, self.n_min), self.fit_states(pair)
        return {
            "k_eff": chosen.k,
            "bic": chosen.bic,
            "hard_support": chosen.support,
            "valid_bic_candidates": [
                {"k": fit.k, "bic": fit.bic, "hard_support": fit.support}
                for fit in mixtures.valid(self.k_max, self.n_min)
            ],
            "routing_indices": pair.variance_order[: self.cluster_dim].tolist(),
            "posterior_mass_source": states.source.sum(0).tolist(),
            "posterior_mass_reference": states.reference.sum(0).tolist(),
            "operator": self.transform,
            "routing": self.routing,
            "strength": self.strength,
        }
