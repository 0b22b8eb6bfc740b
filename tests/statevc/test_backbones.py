import argparse
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import DEVICES, demo_clip, error

from statevc.backbones import hifigan, wavlm, world
from statevc.backbones.base import Conversion
from statevc.backbones.paper import WavLMHifiGan
from statevc.compute.layers import Dense
from statevc.compute.parallel import run_batches
from statevc.compute.runtime import Runtime
from statevc.io import audio
from statevc.io.errors import UserError
from statevc.weights.checkpoint import expecting, fill, read_checkpoint


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("file", ["WavLM-Large.pt", "wavlm-large/pytorch_model.bin"])
def test_wavlm_matches_the_released_code(shared, standins, file, device):
    released = np.load(shared / "checkpoints/vectors/wavlm.npz")
    network = wavlm.WavLM(standins / file, 6, Runtime(standins, device).device)
    assert len(network.model.encoder.layers) == 6
    waves = [audio.from_pcm(released[f"wav_{clip}"]) for clip in "ab"]
    for network.batch_samples in (0, 10**6):  # alone, then padded
        for clip, features in zip("ab", network.encode(waves), strict=True):
            assert error(features, released[f"layer6_{clip}"]) < 1e-4


def test_wavlm_is_whole_on_corpus_clips_and_in_pieces_beyond(
    shared, standins, tmp_path, monkeypatch
):
    released = np.load(shared / "checkpoints/vectors/wavlm.npz")
    (tmp_path / "wavlm-large").symlink_to(standins / "wavlm-large")  # found without a download
    encode = WavLMHifiGan().encoder.load(Runtime(tmp_path, "cpu"))
    wave = audio.from_pcm(
        np.resize(np.concatenate([released["wav_a"], released["wav_b"]]), 288_000)
    )
    whole = encode([wave])[0]["features"]
    assert error(whole[::32], released["layer6_long"]) < 1e-4
    monkeypatch.setattr(wavlm, "PIECE_FRAMES", 300)
    joined = encode([wave])[0]["features"]
    assert 0 < error(joined, whole) < error(joined[1:], whole[:-1]) / 2  # no frame has slipped


@pytest.fixture
def generator(shared, standins):
    released = np.load(shared / "checkpoints/vectors/hifigan.npz")
    tensors = dict(read_checkpoint(standins / "prematch_g_02500000.pt")["generator"])
    return (
        tensors,
        [torch.tensor(released[f"features_{c}"]) for c in "ab"],
        [released[f"wav_{c}"] for c in "ab"],
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("way", ["alone", "padded", "in pieces"])
def test_hifigan_matches_the_released_code(generator, standins, way, device, monkeypatch):
    tensors, features, expected = generator
    network = hifigan.HifiGan(tensors, Runtime(standins, device, "fp32"))
    network.batch_frames = 1000 if way == "padded" else 0
    if way == "in pieces":
        monkeypatch.setattr(hifigan, "PIECE_FRAMES", 50)
        monkeypatch.setattr(hifigan, "CPU_TILE", 1 << 16)
    for wave, want in zip(network.vocode(features), expected, strict=True):
        assert error(wave, want) < 1e-4


@pytest.mark.parametrize("device", DEVICES)
def test_16_bits_stay_within_40_db(generator, standins, device):
    tensors, features, expected = generator
    runtime = Runtime(standins, device, "fast")
    for wave, want in zip(
        hifigan.HifiGan(tensors, runtime).vocode(features), expected, strict=True
    ):
        assert error(wave, want) < 0.01
    assert runtime.ran_in == [runtime.arithmetic] * 2  # it didn't pass by falling back


def test_a_cpu_takes_16_bits_only_on_request_and_with_units_for_them(tmp_path, monkeypatch):
    for units, fast in ((True, "bf16"), (False, "fp32")):
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda own=units: own)
        found = [Runtime(tmp_path, "cpu", name).arithmetic for name in ("auto", "fast")]
        assert found == ["fp32", fast]


def test_weights_that_miss_the_bound_run_in_fp32(generator, standins):
    tensors, features, _ = generator
    tensors |= {key: 4 * t for key, t in tensors.items() if "convs2" in key and key.endswith("_g")}
    exact, reduced, unchecked = (
        hifigan.HifiGan(tensors, Runtime(standins, "cpu", "fp32")) for _ in range(3)
    )
    reduced.dtype = unchecked.dtype = torch.bfloat16
    unchecked._unchecked = 0
    clip = [features[0][:24]]
    assert error(unchecked.vocode(clip)[0], exact.vocode(clip)[0]) > 0.01
    assert np.array_equal(reduced.vocode(clip)[0], exact.vocode(clip)[0])


@pytest.mark.cuda
def test_a_clip_that_overflows_float16_runs_in_fp32_and_its_neighbours_dont(generator, standins):
    tensors, features, _ = generator
    runtime = Runtime(standins, "cuda", "fast")
    half, exact = (
        hifigan.HifiGan(tensors, r) for r in (runtime, Runtime(standins, "cuda", "fp32"))
    )
    half._unchecked = 0
    quiet, loud = features[0][:8], features[0][:8] * 1e7
    first, second = half.vocode([quiet, loud])
    assert runtime.ran_in == ["fp16", "fp32"]
    assert np.array_equal(first, half.vocode([quiet, quiet])[0])
    assert error(second, exact.vocode([loud])[0]) < 1e-6


def test_a_gpus_error_is_not_blamed_on_the_checkpoint():
    with pytest.raises(RuntimeError, match="no kernel image"), expecting(Path("a.pt"), "these"):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")


def test_products_fall_back_if_torch_drops_a_private_operator(monkeypatch):
    weight, x = torch.randn(3, 4), torch.randn(2, 4)
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert torch.allclose(Dense(weight)(x), x @ weight.T)


def test_a_batch_that_runs_out_of_memory_is_halved():
    def forward(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return [-item for item in batch]

    assert run_batches(forward, range(7), lambda _: 1, 100) == [-i for i in range(7)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"generator": argparse.Namespace(a=1)}, "Python objects"),
        ({"generator": {"x": torch.ones(1)}}, "does not hold kNN-VC's HiFi-GAN"),
        (b"<html>Not found</html>", "Delete it"),
        (b"PK\3\4 cut short", "Delete it"),
        (b"", "Delete it"),
    ],
)
def test_a_bad_checkpoint_gets_a_plain_message(tmp_path, content, cause):
    path = tmp_path / "prematch_g_02500000.pt"
    path.write_bytes(content) if isinstance(content, bytes) else torch.save(content, path)
    with pytest.raises(UserError, match=f"{path.name}: .*{cause}"):
        WavLMHifiGan().vocoder.load(Runtime(tmp_path, "cpu"))


def test_a_checkpoint_may_be_in_half_precision_but_not_of_another_architecture():
    network = torch.nn.Sequential(torch.nn.Linear(2, 2, bias=False))
    tensors = {"0.weight": torch.eye(2).half(), "1.weight": torch.eye(2)}
    fill(network, tensors)
    assert network(torch.ones(2)).tolist() == [1, 1]
    with pytest.raises(UserError, match=r"unexpected 0\.bias"), expecting(Path("a.pt"), "these"):
        fill(network, tensors | {"0.bias": torch.ones(2)})


def test_world_moves_pitch_by_strength_and_has_no_seams(tmp_path, monkeypatch):
    runtime, backbone = Runtime(tmp_path), world.World()
    encode, vocode = backbone.encoder.load(runtime), backbone.vocoder.load(runtime)
    waves = [audio.read(demo_clip(voice))[:48_000] for voice in ("john", "ljspeech")]
    man, woman = encode(waves)
    made = vocode([Conversion(torch.tensor(man["features"]), man, woman, s) for s in (0, 0.5, 1)])
    assert {len(wave) for wave in made} == {48_000}

    def pitch(encoded):
        return np.median(np.log(encoded["f0"][encoded["f0"] > 0]))

    assert pitch(woman) - pitch(man) > 0.4
    expected = np.linspace(pitch(man), pitch(woman), 3)
    assert [pitch(e) for e in encode(made)] == pytest.approx(expected, abs=0.12)

    monkeypatch.setattr(world, "PIECE_SECONDS", 1)
    joined = encode(waves[:1])[0]["features"]
    assert error(joined, man["features"]) < error(joined[1:], man["features"][:-1]) / 3
