import numpy as np
import pytest
import torch
from helpers import DEVICES, error, frames, random_frames
from hypothesis import given
from hypothesis import strategies as st

from statevc import StateVC
from statevc.features import FramePair
from statevc_baselines import KDot, KnnVC, LinearVC, MklVC, SeparateGmms, SslGmmVC, Uscf, neighbours
from statevc_baselines.uscf import fit_w1

seeds = st.integers(0, 10_000)
EVERY_METHOD = [
    KnnVC(),
    LinearVC(),
    MklVC(),
    KDot(),
    SslGmmVC(),
    Uscf(np.random.default_rng(0).normal(size=(16, 5))),
    SeparateGmms(matching="index"),
    SeparateGmms(),
    *(StateVC(transform=transform) for transform in ("none", "mean", "diagonal", "block")),
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("name", "method", "tolerance"),
    [
        ("knnvc", KnnVC(), 1e-5),
        ("mklvc", MklVC(), 1e-5),
        ("sslgmmvc", SslGmmVC(), 1e-5),
        ("linearvc", LinearVC(), 1e-4),
    ],
)
def test_matches_the_released_code(vectors, name, method, tolerance, device):
    converted = method(*frames(vectors, device))
    assert (converted.dtype, converted.device.type) == (torch.float32, device)
    assert error(converted[vectors["frames"]], vectors[f"out_{name}"]) < tolerance


@pytest.mark.parametrize("device", DEVICES)
def test_uscf_matches_the_released_code(vectors, shared, device):
    w1 = torch.tensor(np.load(shared / "vectors/methods/uscf_fit.npz")["uscf_w1"])
    tolerance = 1e-3 if len(vectors["reference"]) < w1.shape[1] else 1e-4
    converted = Uscf(w1)(*frames(vectors, device))
    assert error(converted[vectors["frames"]], vectors["out_uscf"]) < tolerance


@pytest.mark.parametrize("device", DEVICES)
def test_uscf_fit_matches_the_released_code(shared, device):
    fit = np.load(shared / "vectors/methods/uscf_fit.npz")
    speakers = torch.tensor(fit["fit_speakers"], device=device).float()
    w1 = fit_w1(iter(speakers), len(speakers), int(fit["fit_rank"]))
    assert error(w1 @ w1.T, fit["fit_w1"] @ fit["fit_w1"].T) < 1e-4


@pytest.mark.cuda
def test_kdot_on_a_gpu_is_kdot_on_the_cpu(vectors):
    assert error(KDot().plan(*frames(vectors, "cuda")), KDot().plan(*frames(vectors))) < 1e-6
    assert error(KDot()(*frames(vectors, "cuda")), KDot()(*frames(vectors))) < 1e-5


def test_kdot_is_pots_plan_projected_on_its_top_entries(vectors):
    import ot  # here, because the GPU kit has no room for it

    x, y = (vectors[side].astype(np.float64) for side in ("source", "reference"))
    plan = ot.sinkhorn(
        ot.unif(len(x)), ot.unif(len(y)), ot.dist(x, y, "cosine"), 0.1, stopThr=1e-12
    )
    assert error(KDot().plan(*frames(vectors)), plan) < 1e-6
    top = np.where(plan >= np.sort(plan)[:, -4:-3], plan, 0)
    assert error(KDot()(*frames(vectors)), top / top.sum(1, keepdims=True) @ y) < 1e-5


def test_kdot_with_one_neighbour_returns_reference_frames():
    x, y = random_frames(0)
    assert (KDot(k=1)(x, y)[:, None] == y).all(-1).any(-1).all()


@given(seeds, st.integers(1, 30), st.integers(1, 30))
def test_linearvc_is_numpys_least_squares(seed, t, cap):
    x, y = random_frames(seed, t=t)
    x[-1] = x[0] * 2  # dependent rows, where the shortcut must not be taken
    matches = KnnVC(k=1)(x[:cap], y[:cap])
    w = np.linalg.lstsq(x[:cap].double().numpy(), matches.double().numpy())[0]
    assert error(LinearVC(cap)(x, y), x.double().numpy() @ w) < 1e-5


@given(seeds, st.integers(1, 9), st.integers(1, 9))
def test_sslgmmvc_counts_a_mutual_match_once(seed, t, n):
    x, y = random_frames(seed, t + 1, n)
    forward, backward = neighbours.nearest(x, y, 4).tolist(), neighbours.nearest(y, x, 4).tolist()
    matches = {(i, j) for i, own in enumerate(forward) for j in own}
    matches |= {(i, j) for j, own in enumerate(backward) for i in own}
    a, b = (
        side.double()[list(index)]
        for side, index in zip((x, y), zip(*matches, strict=True), strict=True)
    )
    slope = ((a - a.mean(0)) * (b - b.mean(0))).mean(0) / a.var(0, correction=0).clamp_min(1e-6)
    assert error(SslGmmVC()(x, y), b.mean(0) + (x - a.mean(0)) * slope) < 1e-5


def test_neighbours_prefer_the_lower_index_and_ignore_chunking(monkeypatch):
    assert neighbours.nearest(torch.ones(1, 3), torch.ones(9, 3), 4).tolist() == [[0, 1, 2, 3]]
    x, y = random_frames(0)
    whole = KnnVC()(x, y)
    monkeypatch.setattr(neighbours, "MAX_SCORES", 500)
    assert torch.equal(KnnVC()(x, y), whole)
    assert error(KnnVC()(x, y[:2]), y[:2].mean(0).expand(80, -1)) < 1e-6


def test_mklvc_leaves_a_last_lone_column():
    x, y = random_frames(0, d=7)
    unchanged = (MklVC()(x, y) == x).all(0).nonzero().flatten().tolist()
    assert unchanged == [FramePair(x, y).variance_order[-1]]


@pytest.mark.parametrize("matching", ["index", "hungarian"])
def test_separate_gmms_with_one_state_or_one_voice(matching):
    x, y = random_frames(2, 200, 200)
    assert (
        error(
            SeparateGmms(k_max=1, matching=matching)(x, y),
            StateVC(k_max=1, transform="block")(x, y),
        )
        < 1e-6
    )
    assert error(SeparateGmms(matching=matching)(x, x), x) < 1e-6


def test_hungarian_matching_finds_the_pairing_that_index_misses():
    misses = {"index": [], "hungarian": []}
    for seed in range(5):
        x, y = random_frames(seed, 300, 300)
        y = y.flip(0)  # so that the same seed numbers its clusters differently
        for matching, own in misses.items():
            own.append(
                error(SeparateGmms(k_max=3, smooth_window=1, matching=matching)(x, y), x + 0.5)
            )
    assert max(misses["hungarian"]) < 0.1 < 0.5 < max(misses["index"])


@pytest.mark.parametrize("method", EVERY_METHOD, ids=lambda method: type(method).__name__)
class TestEveryMethod:
    def test_is_finite_on_degenerate_frames(self, method):
        x, y = random_frames(0)
        flat, zero = torch.full_like(x, 0.3), torch.zeros_like(x)
        cases = [(flat, y), (x, flat), (flat, flat), (zero, y), (x, zero), (x, x)]
        cases += [
            (a * scale, b * scale) for scale in (1e6, 1e30) for a, b in ((x, y), (flat, flat))
        ]
        for source, reference in cases:
            converted = method(source, reference)
            assert converted.shape == source.shape
            assert converted.isfinite().all()

    def test_leaves_its_inputs_alone(self, method):
        x, y = random_frames(0)
        method(x, y).zero_()
        assert all(map(torch.equal, (x, y), random_frames(0)))

    def test_refuses_bad_frames(self, method):
        x, y = random_frames(0)
        for source, reference, cause in [
            (x[: method.min_source_frames - 1], y, "too few source frames"),
            (x, y[: method.min_reference_frames - 1], "too few reference frames"),
            (x, y[:, :5], "dimensions"),
            (x[None], y, r"must be \[frames, D\]"),
            (x, y / 0, "non-finite"),
        ]:
            with pytest.raises(ValueError, match=cause):
                method(source, reference)
        assert (
            method(x[: method.min_source_frames], y[: method.min_reference_frames]).isfinite().all()
        )
