"""What a new machine meets: its card, its downloads, and `make check`."""

import os
import warnings

import numpy as np
import pytest
import torch
from helpers import call

from statevc.backbones import world
from statevc_bench.check import answers
from statevc_bench.check.cli import PAIRS, main
from statevc_bench.config.compose import Configs
from statevc_bench.config.setup import load_setup
from statevc_bench.judges import ge2e, whisper_network


@pytest.fixture
def card(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Tesla V100-SXM2-32GB, 535.104.05'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize("fault", ["driver is too old", "no kernel image"])
def test_a_card_that_torch_cant_use_stops_the_run_before_any_download(
    bench, card, mirror, tmp_path, monkeypatch, fault
):
    def is_available():
        if "driver" in fault:
            warnings.warn(f"The NVIDIA {fault}", stacklevel=1)
        return "kernel" in fault

    def ones(*_, **__):
        raise RuntimeError(f"CUDA error: {fault}")

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", ones)
    done = bench(f"models_dir={tmp_path / 'none'}")
    assert (done.status, mirror.requests) == (1, [])
    assert all(text in done.err for text in (fault, "V100", "driver 535", "cu126", "device=cpu"))
    assert "running on the CPU" in bench(f"models_dir={tmp_path / 'none'}", "device=cpu").err


def test_skipped_rows_need_no_download_and_are_named(bench, mirror, tmp_path):
    overrides = ["stack=paper", "experiment=table1", f"models_dir={tmp_path}"]
    assert "skip=[freevc,freevc_s]" in bench(*overrides).err
    mirror.requests.clear()
    bench(*overrides, "skip=[freevc,freevc_s]")
    assert len(mirror.requests) == 4
    setup = load_setup(["experiment=table1", "skip=[freevc,freevc_s]"], Configs())
    assert setup.left_out == ["Left out: FreeVC and FreeVC-S (skipped on request)."]
    assert "Did you mean kdot" in bench(*overrides, "skip=kdott").err


def test_downloading_alone_puts_the_weights_under_cache_dir(bench, loads, mirror, models, tmp_path):
    name = "whisper-base/model.safetensors"
    mirror.files[name] = (models / name).read_bytes()
    done = bench("download_only=true", "models_dir=null", f"cache_dir={tmp_path / 'scratch'}")
    assert (done.status, loads, done.folder.exists()) == (0, set(), False)
    (tmp_path / "scratch/models" / name).unlink()


def scrambled(function):
    def analyse(self, wave):
        encoded = function(self, wave)
        return encoded | {"features": np.random.default_rng(0).permutation(encoded["features"])}

    return analyse


BREAKS = {
    "nothing": (world, "MIN_VOICED_FRAMES", world.MIN_VOICED_FRAMES),
    "the encoder": (world.WorldAnalysis, "_analyse", scrambled(world.WorldAnalysis._analyse)),
    "the vocoder": (world.WorldSynthesis, "_synthesise", lambda _, c: np.zeros(16_000, np.float32)),
    "the speaker judge": (ge2e, "_levelled", np.zeros_like),
    "Whisper": (whisper_network, "gelu", torch.zeros_like),
}


@pytest.mark.parametrize("broken", BREAKS)
def test_the_check_names_what_is_broken(shared, models, monkeypatch, capsys, broken):
    monkeypatch.setattr(*BREAKS[broken])
    if broken != "nothing":
        monkeypatch.setitem(PAIRS, "cpu", 2)
    overrides = ["stack=embedded", f"data.root={shared / 'data/LibriSpeech'}", "device=cpu"]
    overrides += [f"models_dir={models}", "skip=statevc"]
    done = call(main, overrides, capsys)
    suspects = [line for line in done.out.splitlines() if "Suspect" in line]
    assert (done.status, "Table 1's 46,800 clips will take about" in done.out) == (
        int(broken != "nothing"),
        True,
    )
    assert broken in suspects[0] if suspects else broken == "nothing"


def test_a_threshold_that_is_not_confirmed_is_labelled_and_stops_nothing(
    shared, models, monkeypatch, capsys
):
    monkeypatch.setattr(answers, "MAX_ADDED_WER", -100)
    monkeypatch.setitem(PAIRS, "cpu", 2)
    findings = answers.findings
    monkeypatch.setattr(answers, "findings", lambda scores, _: findings(scores, False))
    overrides = ["stack=embedded", f"data.root={shared / 'data/LibriSpeech'}", "device=cpu"]
    done = call(main, [*overrides, f"models_dir={models}", "skip=statevc"], capsys)
    assert (done.status, "doubtful resynthesis keeps the words" in done.out) == (0, True)
    assert "not confirmed on the released weights" in done.out
