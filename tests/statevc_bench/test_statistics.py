import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from scripts.coverage import Components, designs, simulate
from statevc_bench.scores.metrics import SIM, WER
from statevc_bench.scores.statistics import Estimator, equal_error_rate, holm


def design(speakers, sources):
    return designs(speakers, sources)["all"]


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
    jackknife = 10 / 11 * ((without - without.mean()) ** 2).sum()
    a, b = (
        100 * (errors[own] - words[own] * errors[own].sum() / words[own].sum()) / words[own].mean()
        for own in (sign, ~sign)
    )
    over_pairs = stats.sem(a - b) ** 2
    variance = max(jackknife - over_pairs, over_pairs)
    margin = stats.t.ppf(0.975, 10 * min(variance / jackknife, 1) ** 2) * np.sqrt(variance)
    found = Estimator(pairs, scores.sample(frac=1, random_state=seed)).difference(WER, "a", "b")
    assert (found.value, found.margin) == pytest.approx((gap(np.ones(len(both), bool)), margin))
    assert found.count == len(pairs) - 1
    assert (found.p < 0.05) == (abs(found.value) > found.margin)


SHARED = np.array([[1, 0.64], [0.64, 1]])  # two systems share most of what makes a pair hard
ROLES = np.array([[1, 0.6], [0.6, 1]])


def components(mean, spread, sizes):
    unit = SHARED * spread**2
    return Components(np.full(2, mean), np.kron(ROLES, unit), 2 * unit, 4 * unit, sizes)


@pytest.mark.parametrize("pairs", ["all", "quick", "quick, first 100"])
@pytest.mark.parametrize(
    ("metric", "model"),
    [(SIM, components(0.7, 0.02, np.ones(1))), (WER, components(8.0, 0.2, np.arange(5, 45)))],
)
def test_intervals_cover_the_truth(metric, model, pairs):
    *covered, false_verdicts = simulate(metric, model, designs()[pairs], trials=600)
    assert all(0.92 <= share <= 0.98 for share in covered)
    assert 0.02 <= false_verdicts <= 0.07


def test_fitting_finds_the_components_that_made_the_scores():
    model, pairs = components(0.7, 0.02, np.ones(1)), design(200, 2).head(3000)
    values = 0.7 * model.draw(pairs, np.random.default_rng(0))[0][:, None]
    fitted = Components.fitted(SIM, pairs, values)
    for part in ("speaker", "sentence", "pair"):
        assert getattr(fitted, part) == pytest.approx(getattr(model, part), abs=0.5 * 0.02**2)


def test_the_best_margin_is_what_all_pairs_give_when_only_pairs_differ():
    pairs = designs()
    scores = random_scores(pairs["all"], np.random.default_rng(0))
    chosen = scores.merge(pairs["quick"][["source", "reference"]])
    quick = Estimator(pairs["quick"], chosen).difference(SIM, "a", "b")
    error = (2 / 12 / 7800) ** 0.5  # of the mean difference of two uniform scores
    assert quick.at_best(7800).margin == pytest.approx(stats.t.ppf(0.975, 39) * error, rel=0.1)


def test_more_pairs_dont_remove_what_speakers_add():
    pairs = designs()["quick"]
    scores = random_scores(pairs, np.random.default_rng(0))
    scores.loc[: len(pairs) - 1, "sim"] += pairs["source_speaker"].astype(int)
    gap = Estimator(pairs, scores).difference(SIM, "a", "b")
    assert 0.7 * gap.margin < gap.at_best(7800).margin < gap.margin


def test_a_few_failed_pairs_leave_the_interval():
    pairs = design(10, 2).head(100)
    scores = random_scores(pairs, np.random.default_rng(0))
    scores.loc[:9, "sim"] = np.nan
    assert Estimator(pairs, scores).difference(SIM, "a", "b").margin
    scores.loc[10, "sim"] = np.nan
    assert Estimator(pairs, scores).difference(SIM, "a", "b").margin is None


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
