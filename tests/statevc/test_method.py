import numpy as np
import pytest
import torch
from helpers import DEVICES, error, frames, random_frames
from hypothesis import given
from hypothesis import strategies as st
from sklearn.mixture import GaussianMixture

from statevc import StateVC
from statevc.compute.batching import batches, pieces
from statevc.features import FramePair
from statevc.states import smooth
from statevc.transport import monge_map

seeds = st.integers(0, 10_000)


@pytest.mark.parametrize("device", DEVICES)
def test_matches_the_released_code(vectors, device):
    pair = FramePair(*frames(vectors, device))
    settings = {
        f"{transform}_{routing}": StateVC(transform=transform, routing=routing)
        for transform in ("mean", "diagonal", "block")
        for routing in ("soft", "hard")
    }
    for name, method in (settings | {"mean_soft_half": StateVC(strength=0.5)}).items():
        converted = method.apply(pair)
        assert (converted.dtype, converted.device.type) == (torch.float32, device)
        assert error(converted[vectors["frames"]], vectors[f"out_statevc_{name}"]) < 1e-5, name
    unchanged = StateVC(transform="none", strength=0.3)(pair.source, pair.reference)
    assert error(unchanged[vectors["frames"]], vectors["out_statevc_none"]) == 0


def test_states_match_the_released_code(vectors):
    pair = FramePair(*frames(vectors))
    found, states = StateVC().diagnostics(pair), StateVC().fit_states(pair)
    assert found["k_eff"] == vectors["statevc_num_states"]
    assert found["routing_indices"] == vectors["statevc_routing_indices"].tolist()
    valid = found["valid_bic_candidates"]
    assert [c["k"] for c in valid] == vectors["statevc_valid_k"].tolist()
    assert [c["bic"] for c in valid] == pytest.approx(vectors["statevc_valid_bic"], rel=1e-6)
    assert found["bic"] == pytest.approx(vectors["statevc_bic"], rel=1e-6)
    assert np.abs(states.source - vectors["statevc_posterior_source"]).max() < 1e-5
    assert np.abs(states.reference - vectors["statevc_posterior_reference"]).max() < 1e-5


def clusters(sizes, seed):
    rng = np.random.default_rng(seed)
    rows = np.concatenate([rng.normal(12 * i, 1, (n, 4)) for i, n in enumerate(sizes)])
    return torch.tensor(rows).float()


def test_bic_picks_the_true_count_though_larger_ones_are_valid():
    found = StateVC().diagnostics(FramePair(clusters([200, 200], 0), clusters([200, 200], 1)))
    assert [c["k"] for c in found["valid_bic_candidates"]] == [1, 2, 3, 4]
    assert found["k_eff"] == 2


def test_a_state_under_n_min_disqualifies_the_best_bic():
    pair = FramePair(clusters([100, 100, 10], 0), clusters([100, 100, 9], 1))
    assert StateVC(k_max=3, n_min=19).diagnostics(pair)["k_eff"] == 3
    assert StateVC(k_max=3, n_min=20).diagnostics(pair)["k_eff"] == 2


def test_too_few_frames_for_any_state_give_the_global_shift():
    x, y = random_frames(0, t=6, n=5)
    found = StateVC().diagnostics(FramePair(x, y))
    assert (found["k_eff"], found["valid_bic_candidates"]) == (1, [])
    assert error(StateVC(transform="block")(x, y), x + y.mean(0) - x.mean(0)) < 1e-6


def test_settings_share_one_fit_per_k(monkeypatch):
    fitted, fit = [], GaussianMixture.fit
    monkeypatch.setattr(
        GaussianMixture, "fit", lambda self, x: fitted.append(self.n_components) or fit(self, x)
    )
    pair = FramePair(*random_frames(1))
    for method in (StateVC(), StateVC(0.5, 2), StateVC(k_max=6, transform="block", routing="hard")):
        method.apply(pair)
    assert fitted == [1, 2, 3, 4, 5, 6]


@given(seeds, st.floats(0, 1))
def test_strength_interpolates(seed, strength):
    x, y = random_frames(seed)
    full = StateVC(k_max=1, transform="diagonal")(x, y)
    part = StateVC(strength, k_max=1, transform="diagonal")(x, y)
    assert error(part, x + strength * (full - x)) < 1e-6


@given(seeds, st.integers(1, 20))
def test_one_block_state_takes_on_the_references_moments(seed, size):
    x, y = random_frames(seed, d=7)
    converted = StateVC(k_max=1, transform="block", block_size=size, eps=1e-9)(x, y)
    assert error(converted.mean(0), y.mean(0)) < 1e-5
    for block in FramePair(x, y).variance_order.split(size):
        assert (
            error(converted[:, block].T.cov(correction=0), y[:, block].T.cov(correction=0)) < 1e-4
        )


@pytest.mark.parametrize("transform", ["mean", "diagonal", "block"])
def test_a_voice_converts_to_itself(transform):
    x, _ = random_frames(3, t=200)
    assert error(StateVC(transform=transform)(x, x), x) < 1e-6


@given(seeds, st.integers(1, 5))
def test_monge_map_is_symmetric_and_carries_one_covariance_to_the_other(seed, size):
    roots = torch.randn(2, size, size + 3, generator=torch.Generator().manual_seed(seed)).double()
    p, q = roots @ roots.mT
    a = monge_map(p, q, lambda values: values)
    assert error(a @ p @ a, q) < 1e-8
    assert error(a, a.T) < 1e-8


@given(seeds, st.integers(1, 12), st.sampled_from([1, 3, 5, 31]))
def test_smoothing_is_equation_3(seed, length, window):
    gamma = np.random.default_rng(seed).dirichlet(np.ones(3), length)
    offsets = np.arange(window) - window // 2
    expected = [gamma[np.clip(i + offsets, 0, length - 1)].mean(0) for i in range(length)]
    assert error(smooth(gamma, window), expected) < 1e-12


@pytest.mark.parametrize(
    "bad",
    [
        {"strength": 1.5},
        {"strength": float("nan")},
        {"k_max": 0},
        {"k_max": 2.5},
        {"k_max": True},
        {"smooth_window": 4},
        {"transform": "full"},
        {"eps": 0},
        {"kmax": 2},
    ],
)
def test_refuses_a_bad_setting_by_name(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        StateVC(**bad)


@given(st.integers(1, 500), st.integers(1, 60), st.integers(0, 9))
def test_pieces_cover_everything_once(length, longest, context):
    whole = list(range(length))
    parts = [whole[read][keep] for read, keep in pieces(length, longest, context)]
    assert [i for part in parts for i in part] == whole
    assert max(map(len, parts)) <= longest


@given(st.lists(st.integers(1, 9)), st.integers(0, 30))
def test_batches_keep_the_order_and_the_budget(sizes, budget):
    groups = list(batches(sizes, float, budget))
    assert [size for group in groups for size in group] == sizes
    assert all(len(group) == 1 or max(group) * len(group) <= budget for group in groups)


def test_arrays_convert_like_tensors():
    source, reference = random_frames(0)
    assert torch.equal(StateVC()(source.numpy(), reference.numpy()), StateVC()(source, reference))
