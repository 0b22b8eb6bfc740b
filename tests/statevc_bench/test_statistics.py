import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from scripts.coverage import design, simulate
from statevc_bench.scores.metrics import SIM, WER
from statevc_bench.scores.statistics import Estimator, equal_error_rate, holm


def random_scores(pairs, rng):
    columns = {
        "sim": rng.random,
        "word_errors": lambda n: rng.poisson(2, n),
        "words": lambda n: rng.integers(5, 40, n),
    }
    own = (
        pairs.assign(system=name, **{c: make(len(pairs)) for c, make in columns.items()})
        for name in "ab"
    )
    return pd.concat(own, ignore_index=True)


@given(st.integers(0, 999))
def test_a_difference_is_the_jackknife_by_its_definition(seed):
    rng, pairs = np.random.default_rng(seed), design(11, 1)
    scores = random_scores(pairs, rng).astype({"word_errors": float, "words": float})
    scores.loc[3, ["word_errors", "words"]] = np.nan  # a failed pair, which both systems then lose
    both = scores.drop([3, 3 + len(pairs)])
    roles = both[["source_speaker", "reference_speaker"]].to_numpy()
    sign, errors, words = (
        both["system"].eq("a").to_numpy(),
        *both[["word_errors", "words"]].to_numpy().T,
    )

    def gap(kept):
        a, b = (100 * errors[kept & own].sum() / words[kept & own].sum() for own in (sign, ~sign))
        return a - b

    without = np.array([gap((roles != s).all(1)) for s in np.unique(roles)])
    margin = stats.t.ppf(0.975, 10) * np.sqrt(10 / 11 * ((without - without.mean()) ** 2).sum())
    found = Estimator(pairs, scores.sample(frac=1, random_state=seed)).difference(WER, "a", "b")
    assert (found.value, found.margin) == pytest.approx((gap(np.ones(len(both), bool)), margin))
    assert found.count == len(pairs) - 1
    assert (found.p < 0.05) == (abs(found.value) > found.margin)


def test_intervals_cover_the_truth_and_errors_over_pairs_do_not():
    for name, (jackknife, over_pairs) in simulate(trials=600).items():
        assert 0.92 <= jackknife <= 0.98, name
        assert over_pairs < 0.6, name


@pytest.mark.parametrize(
    ("pairs", "has_interval"),
    [
        (design(10, 2).head(100), True),
        (design(10, 2).head(99), False),
        (design(9, 5), False),
        (design(20, 1).assign(source_speaker=""), False),
    ],
)
def test_too_little_data_gives_no_interval(pairs, has_interval):
    estimate = Estimator(pairs, random_scores(pairs, np.random.default_rng(0))).estimate(SIM, "a")
    assert (estimate.margin is not None) == has_interval


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_equal_error_rate():
    x = stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000))
    assert equal_error_rate(x, x + 100) == 0
    assert equal_error_rate(x, x) == pytest.approx(50)
    assert equal_error_rate(x, x + 2) == pytest.approx(100 * stats.norm.cdf(-1), abs=0.1)
