"""Section 2.1 of the paper: shared states from a pair's Gaussian mixture (Eqs. 1 to 3)."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from statevc.compute.stopwatch import stage
from statevc.io.settings import Count, NonNegative, Whole, settings

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

    from threadpoolctl import ThreadpoolController

Matrix = NDArray[np.float64]
TINY = float(np.finfo(np.float32).eps)  # the floor on every sum of posteriors that divides


@settings
class GmmSettings:
    """Arguments of scikit-learn's GaussianMixture, whose random stream decides the optimum."""

    random_state: Whole
    n_init: Count
    max_iter: Count
    reg_covar: NonNegative


@dataclass(frozen=True)
class Mixture:
    """One candidate of Eq. (1), fitted to n rows in routing space."""

    means: Matrix  # [K, d]
    posteriors: Matrix  # [n, K], Eq. (2)
    bic: float | None  # None when no mixture could be fitted

    @property
    def k(self) -> int:
        return len(self.means)

    @property
    def support(self) -> list[int]:
        """How many rows have each component as their most probable one."""
        return [int(n) for n in np.bincount(self.posteriors.argmax(1), minlength=self.k)]


class Mixtures:
    """The candidates for one set of rows [n, d]. Each K is fitted once, when first asked for."""

    def __init__(self, rows: Matrix, gmm: GmmSettings) -> None:
        self._rows = np.ascontiguousarray(rows)
        self._gmm = gmm
        self._fits: dict[int, Mixture | None] = {}
        self._started: dict[int, Future[dict[int, Mixture | None]]] = {}

    def start(self, k_max: int, n_min: int, pool: Executor) -> None:
        """Have another process make the fits that `select` will ask for."""
        if new := [k for k in self._reachable(k_max, n_min) if k not in self._started]:
            self._started |= dict.fromkeys(new, pool.submit(_fit_each, self._rows, new, self._gmm))

    def _reachable(self, k_max: int, n_min: int) -> range:
        return range(1, min(k_max, len(self._rows) // n_min) + 1)

    def fit(self, k: int) -> Mixture | None:
        """Return the K-component fit, or None if it is numerically impossible."""
        if k in self._started and not self._started[k].exception():
            return self._started[k].result()[k]
        if k not in self._fits:
            self._fits[k] = _fit(self._rows, k, self._gmm)
        return self._fits[k]

    def valid(self, k_max: int, n_min: int) -> list[Mixture]:
        """Return the candidates up to K_max whose every state holds at least n_min rows."""
        fits = map(self.fit, self._reachable(k_max, n_min))
        return [fit for fit in fits if fit and min(fit.support) >= n_min]

    def select(self, k_max: int, n_min: int) -> Mixture:
        """Return the valid candidate of lowest BIC (smaller K on ties), or else a single state."""
        if valid := self.valid(k_max, n_min):
            return min(valid, key=lambda fit: fit.bic or 0.0)
        single = Mixture(self._rows.mean(0, keepdims=True), np.ones((len(self._rows), 1)), None)
        return self.fit(1) or single


@dataclass(frozen=True)
class States:
    """Smoothed routing probabilities; column k is the same state on both sides."""

    source: Matrix  # [Ts, K]
    reference: Matrix  # [Tr, K]


def smooth(posteriors: Matrix, window: int) -> Matrix:
    """Eq. (3): a centred mean over `window` frames, ends repeated, then rows that sum to 1."""
    padded = np.pad(posteriors, ((window // 2, window // 2), (0, 0)), mode="edge")
    mean: Matrix = np.lib.stride_tricks.sliding_window_view(padded, window, axis=0).mean(-1)
    total: Matrix = np.maximum(mean.sum(1, keepdims=True), TINY)
    return mean / total


def _fit_each(rows: Matrix, counts: list[int], gmm: GmmSettings) -> dict[int, Mixture | None]:
    return {k: _fit(rows, k, gmm) for k in counts}


def _fit(rows: Matrix, k: int, gmm: GmmSettings) -> Mixture | None:
    pools = _thread_pools()

    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    arguments: dict[str, Any] = dict(vars(gmm))
    if k == 1:
        arguments["n_init"] = 1  # every start gives the same fit
    model = GaussianMixture(k, covariance_type="diag", init_params="kmeans", **arguments)
    # One thread is faster at this size, and makes the sums independent of the core count.
    with pools.limit(limits=1), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            model.fit(rows)
        except (ValueError, FloatingPointError):
            return None
        fit = Mixture(model.means_, model.predict_proba(rows), float(model.bic(rows)))
    return fit if np.isfinite(fit.posteriors).all() else None


@cache
def _thread_pools() -> ThreadpoolController:
    with stage("load"):
        import sklearn.mixture  # noqa: F401  # the controller sees only libraries already loaded
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()
