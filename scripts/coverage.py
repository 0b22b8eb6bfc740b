"""Simulate how often the 95% intervals hold the truth: python -m scripts.coverage RUN [RUN]

The runs give two systems on the same pairs. A score is its mean times a log-normal factor, made of
effects of the source's speaker, the target, the sentence and the pair. Their covariances, between
the systems and between a speaker's two roles, are fitted to those runs. Pairs that loop are left
out, since no interval on a subset can allow for them.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

from statevc_bench.corpora.pairs import Utterance, make_pairs, quick_set
from statevc_bench.results.run import Run
from statevc_bench.scores.metrics import CER, SIM, WER, Metric, Values
from statevc_bench.scores.statistics import ALPHA, Estimator

IDS = ["source", "reference"]


def designs(speakers: int = 40, sources: int = 5) -> dict[str, pd.DataFrame]:
    """The protocol's pairs for so many speakers, and its subsets."""
    utterances = [
        Utterance(f"{s}-{i}", str(s), Path()) for s in range(speakers) for i in range(sources + 1)
    ]
    every = make_pairs(utterances, 0, sources, lambda _: 7.0)
    chosen = {"all": every}
    if len(every) > 400:
        quick = quick_set(every, 0)
        chosen |= {"quick": quick, "quick, first 200": quick[:200], "quick, first 100": quick[:100]}
        chosen |= {"first 200": every[:200], "first 100": every[:100]}
    columns = [*IDS, "source_speaker", "reference_speaker"]
    return {
        name: pd.DataFrame(
            [(p.source.id, p.reference.id, p.source.speaker, p.reference.speaker) for p in pairs],
            columns=columns,
        )
        for name, pairs in chosen.items()
    }


@dataclass(frozen=True)
class Components:
    """Of one metric, for two systems. The covariances are of the effects' logarithms."""

    means: Values  # [2]
    speaker: Values  # [4, 4]: as a source in each system, then as a target
    sentence: Values  # [2, 2]
    pair: Values  # [2, 2]
    sizes: Values  # of sentences: their words, or ones

    @staticmethod
    def fitted(metric: Metric, pairs: pd.DataFrame, values: Values) -> "Components":
        """By moments. `values` is [system, the metric's columns, pair]."""
        above, below = np.stack([metric.terms(own) for own in values], axis=1)
        means = above.sum(1) / below.sum(1)
        expected = means[:, None] * below
        source, target, sentence = (
            pairs[name].to_numpy(str) for name in ("source_speaker", "reference_speaker", "source")
        )

        def covariance(related: np.ndarray) -> Values:
            products, scale = (x @ related @ x.T for x in (above - expected, expected))
            return np.asarray(np.log1p(products / scale))

        itself, same_sentence = np.eye(len(pairs), dtype=bool), sentence[:, None] == sentence
        as_source = covariance((source[:, None] == source) & ~same_sentence)
        as_target = covariance((target[:, None] == target) & ~itself)
        across = covariance(source[:, None] == target)
        with_sentence = covariance(same_sentence & ~itself)
        return Components(
            means,
            _possible(np.block([[as_source, across], [across.T, as_target]])),
            _possible(with_sentence - as_source),
            _possible(covariance(itself) - with_sentence - as_target),
            below[0],
        )

    def draw(self, pairs: pd.DataFrame, rng: np.random.Generator) -> tuple[Values, Values]:
        """Factors [system, pair] with a mean of 1, and each pair's size."""
        source, target = (pairs[f"{role}_speaker"].to_numpy(int) for role in IDS)
        sentence = pd.factorize(pairs["source"])[0]
        speakers, sentences, own = (
            rng.multivariate_normal(np.zeros(len(covariance)), covariance, count)
            for covariance, count in (
                (self.speaker, max(source.max(), target.max()) + 1),
                (self.sentence, sentence.max() + 1),
                (self.pair, len(pairs)),
            )
        )
        effects = speakers[source, :2] + speakers[target, 2:] + sentences[sentence] + own
        total = np.diag(self.speaker[:2, :2] + self.speaker[2:, 2:] + self.sentence + self.pair)
        return np.exp(effects - total / 2).T, rng.choice(self.sizes, sentence.max() + 1)[sentence]


def _possible(covariance: Values) -> Values:
    """The nearest covariance without a negative variance, which moments can give."""
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray((vectors * values.clip(0)) @ vectors.T)


def simulate(metric: Metric, model: Components, pairs: pd.DataFrame, trials: int) -> list[float]:
    """How often each system's interval and their difference's hold the truth.

    Last, how often the first is said to differ from the second, scaled to the same mean.
    """
    rng, outcomes = np.random.default_rng(0), []
    means = {"a": model.means[0], "b": model.means[1], "like a": model.means[0]}
    frame = pd.concat([pairs.assign(system=name) for name in means], ignore_index=True)
    scores = Estimator(pairs, frame)  # it reads `frame`, whose values each trial replaces
    for _ in range(trials):
        factors, sizes = model.draw(pairs, rng)
        figures = np.array([*means.values()])[:, None] * factors[[0, 1, 1]]
        if metric.pooling == "percent":
            frame[metric.columns[1]], figures = np.tile(sizes, len(means)), figures * sizes / 100
        frame[metric.columns[0]] = figures.ravel()
        estimates = [(scores.estimate(metric, name), means[name]) for name in "ab"]
        estimates.append((scores.difference(metric, "a", "b"), means["a"] - means["b"]))
        covered = [abs(own.value - truth) <= (own.margin or 0) for own, truth in estimates]
        outcomes.append([*covered, scores.difference(metric, "a", "like a").p < ALPHA])
    return [float(share) for share in np.mean(outcomes, axis=0)]


def distance(model: Components, trials: int = 1000) -> Values:
    """For each system: how far the quick figure lies from the full one, in 95% of runs at most."""
    rng, pairs = np.random.default_rng(0), designs()
    ids = [pd.MultiIndex.from_frame(pairs[name][IDS]) for name in ("all", "quick")]
    quick, gaps = ids[0].get_indexer(ids[1]), []
    for _ in range(trials):
        factors, sizes = model.draw(pairs["all"], rng)
        gaps.append(np.average(factors[:, quick], 1, sizes[quick]) - np.average(factors, 1, sizes))
    return np.asarray(model.means * np.quantile(np.abs(gaps), 0.95, axis=0))


def time_intervals() -> float:
    """Seconds for the figures and paired differences of 10 systems on 7,800 pairs."""
    rng, pairs = np.random.default_rng(0), designs()["all"]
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


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--systems", nargs=2, help="default: the first two")
    parser.add_argument("--trials", type=int, default=4000)
    args = parser.parse_args()
    runs = [Run.load(folder) for folder in args.runs]
    scores = Estimator(runs[0].pairs, pd.concat([run.scores for run in runs], ignore_index=True))
    systems = args.systems or [name for run in runs for name in run.systems][:2]
    kept = np.all([scores.column(name, "loops") == 0 for name in systems], axis=0)
    rows = []
    for metric in (SIM, WER):
        values = np.array([[scores.column(s, c)[kept] for c in metric.columns] for s in systems])
        model = Components.fitted(metric, runs[0].pairs[kept], values)
        print(f"{metric.label}, quick against full: within {distance(model).round(4)}")
        for name, pairs in designs().items():
            rows.append([metric.label, name, *simulate(metric, model, pairs, args.trials)])
    header = ["", "pairs", *systems, "difference", "false verdicts"]
    print(tabulate(rows, header, "github", floatfmt=".1%"))
    print(f"10 systems × 7,800 pairs: {time_intervals():.2f} s")


if __name__ == "__main__":
    main()
