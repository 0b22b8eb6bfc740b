"""Simulate how often the 95% intervals hold the truth, and time them: python -m scripts.coverage

A speaker has one effect as a source and one as a target, correlated at 0.6. Each sentence and
each pair adds its own. Word errors are Poisson, with a rate that those effects multiply.
"""

import time

import numpy as np
import pandas as pd

from statevc_bench.scores.metrics import CER, SIM, WER
from statevc_bench.scores.statistics import Estimator

CORRELATION = 0.6
SPREADS = np.array([0.3, 0.3, 0.4, 0.3])  # source speaker, target speaker, sentence, pair
BASE_WER = 8.0


def design(speakers: int, sources: int) -> pd.DataFrame:
    """The protocol's pairs for so many speakers, with so many sources each."""
    return pd.DataFrame(
        {
            "source": f"{s}-{i}",
            "reference": f"{r}-r",
            "source_speaker": str(s),
            "reference_speaker": str(r),
        }
        for s in range(speakers)
        for i in range(sources)
        for r in range(speakers)
        if r != s
    )


def simulate(trials: int, seed: int = 0) -> dict[str, tuple[float, float]]:
    """By figure: the coverage of our interval, and of one from a standard error over pairs."""
    rng, pairs = np.random.default_rng(seed), design(40, 5)
    source, target = (
        pairs[f"{role}_speaker"].astype(int).to_numpy() for role in ("source", "reference")
    )
    sentence = pd.factorize(pairs["source"])[0]
    frame = pd.concat([pairs.assign(system=name) for name in "ab"], ignore_index=True)
    scores = Estimator(pairs, frame)  # it reads `frame`, whose values each trial replaces

    def effects() -> np.ndarray:
        speakers = rng.multivariate_normal([0, 0], [[1, CORRELATION], [CORRELATION, 1]], 40)
        own = (
            speakers[source, 0],
            speakers[target, 1],
            rng.normal(size=200)[sentence],
            rng.normal(size=len(pairs)),
        )
        return np.asarray(SPREADS @ own)

    hits: dict[str, list[tuple[bool, bool]]] = {}
    for _ in range(trials):
        # The two systems share most of what makes a pair hard.
        common = effects()
        effect = np.stack([0.8 * common + 0.6 * effects() for _ in "ab"])
        words = rng.integers(5, 45, 200)[sentence]
        errors = rng.poisson(words * BASE_WER / 100 * np.exp(effect - SPREADS @ SPREADS / 2))
        sim = 0.7 + 0.05 * effect
        frame["sim"], frame["word_errors"], frame["words"] = (
            sim.ravel(),
            errors.ravel(),
            np.tile(words, 2),
        )
        residuals = (
            100 * (errors - words * errors.sum(1, keepdims=True) / words.sum()) / words.mean()
        )
        for name, estimate, truth, per_pair in (
            ("SIM", scores.estimate(SIM, "a"), 0.7, sim[0]),
            ("WER", scores.estimate(WER, "a"), BASE_WER, residuals[0]),
            ("ΔSIM", scores.difference(SIM, "a", "b"), 0, sim[0] - sim[1]),
            ("ΔWER", scores.difference(WER, "a", "b"), 0, residuals[0] - residuals[1]),
        ):
            miss, naive = abs(estimate.value - truth), 1.96 * per_pair.std() / len(pairs) ** 0.5
            hits.setdefault(name, []).append((miss <= (estimate.margin or 0), miss <= naive))
    return {name: tuple(np.mean(own, axis=0)) for name, own in hits.items()}


def time_intervals() -> float:
    """Seconds for the figures and paired differences of 10 systems on 7,800 pairs."""
    rng, pairs = np.random.default_rng(0), design(40, 5)
    columns = [column for metric in (SIM, WER, CER) for column in metric.columns]
    frame = pd.concat([pairs.assign(system=str(i)) for i in range(10)], ignore_index=True)
    frame[columns] = rng.random((len(frame), len(columns)))
    start = time.perf_counter()
    scores = Estimator(pairs, frame)
    for system in map(str, range(10)):
        for metric in (SIM, WER, CER):
            _ = (
                scores.estimate(metric, system).margin,
                scores.difference(metric, system, "0").margin,
            )
    return time.perf_counter() - start


if __name__ == "__main__":
    for figure, (ours, over_pairs) in simulate(trials=2000).items():
        print(f"{figure}: {ours:.1%} covered; {over_pairs:.1%} with a standard error over pairs")
    print(f"10 systems × 7,800 pairs: {time_intervals():.2f} s")
