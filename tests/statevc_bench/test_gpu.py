"""The CUDA path, on a GPU if there is one and otherwise on a simulated one."""

import contextlib
import gc

import pytest
import torch
from helpers import call, demo_clip, error
from sklearn.mixture import GaussianMixture

from scripts import simulated_gpu
from statevc.backbones.hifigan import HifiGan
from statevc.compute.runtime import Runtime
from statevc.io import audio
from statevc.weights.checkpoint import read_checkpoint
from statevc_bench.check import cli as check
from statevc_bench.judges.whisper import Whisper
from statevc_bench.judges.whisper_network import Encoder
from statevc_bench.run import helpers, pipeline
from statevc_bench.scores import text

pytestmark = pytest.mark.cuda


@contextlib.contextmanager
def room_for(megabytes):
    """Let the GPU's memory grow by only so much."""
    gc.collect()
    if (state := simulated_gpu.STATE).installed:
        state.limit = state.live + megabytes * 1e6
    else:
        torch.cuda.empty_cache()
        allowed = torch.cuda.memory_reserved() + megabytes * 1e6
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        if state.installed:
            state.limit = float("inf")
        else:
            torch.cuda.set_per_process_memory_fraction(1.0)


def test_what_cuda_refuses_is_refused():
    there = torch.ones(2, 2, device="cuda")
    for mistake in (
        lambda: there + torch.ones(2),
        there.numpy,
        lambda: there.long() @ there.long(),
    ):
        with pytest.raises((RuntimeError, TypeError)):
            mistake()
    with room_for(50), pytest.raises(torch.OutOfMemoryError):
        torch.empty(100_000_000, device="cuda")


def test_the_vocoder_halves_a_batch_that_doesnt_fit(standins):
    tensors = read_checkpoint(standins / "prematch_g_02500000.pt")["generator"]
    vocoder = HifiGan(tensors, Runtime(standins, "cuda", "fp32"))
    generator = torch.Generator().manual_seed(0)
    clips = [torch.randn(40 + i, 1024, generator=generator) for i in range(12)]
    expected, sizes, forward = vocoder.vocode(clips), [], vocoder._forward
    vocoder._forward = lambda batch, dtype: sizes.append(len(batch)) or forward(batch, dtype)
    with room_for(100):
        found = vocoder.vocode(clips)
    assert sizes[:2] == [12, 6]
    assert all(error(*waves) < 1e-4 for waves in zip(found, expected, strict=True))


def test_whisper_halves_a_batch_that_doesnt_fit(models, short_transcripts, monkeypatch):
    transcribe = Whisper().load(Runtime(models, "cuda", "fp32"))
    waves = [audio.read(demo_clip("john", number)) for number in range(4)]
    expected, sizes, encode = transcribe(waves), [], Encoder.__call__
    monkeypatch.setattr(Encoder, "__call__", lambda *a: sizes.append(len(a[1])) or encode(*a))
    with room_for(100):
        assert transcribe(waves) == expected
    assert sizes[:2] == [4, 2]


def test_table_1_on_the_gpu_has_the_cpus_scores(
    bench, standins, small_librispeech, shallow_whisper, tmp_path
):
    overrides = [*small_librispeech, "stack=paper", f"models_dir={standins}", "experiment=table1"]
    overrides += ["pairs.limit=1", "audio.keep=0"]
    cpu = bench(*overrides, "device=cpu", "precision=fp32", f"cache_dir={tmp_path / 'cpu'}")
    for precision, ran_in, tolerance in (("fp32", "fp32", 0.0005), ("fast", "fp16", 0.005)):
        gpu = bench(*overrides, f"precision={precision}", f"cache_dir={tmp_path / 'gpu'}")
        assert (gpu.record["hardware"]["device"], gpu.record["precision"]) == ("cuda", [ran_in])
        assert f"running on {torch.cuda.get_device_name()}" in gpu.err
        on_cpu, on_gpu = ([float(row["sim"]) for row in done.scores] for done in (cpu, gpu))
        assert (len(on_gpu), on_gpu) == (12, pytest.approx(on_cpu, abs=tolerance))


def test_helpers_take_the_fits_and_edit_counts_and_change_no_score(
    bench, small_librispeech, short_transcripts, tmp_path, monkeypatch
):
    overrides = [*small_librispeech, "method=separate_gmms", "sweep.k_max=[2,3]"]
    runs = [overrides, [*small_librispeech, "sweep.k_max=[2,3]"]]
    expected = [bench(*own, f"cache_dir={tmp_path / 'a'}").scores for own in runs]
    monkeypatch.setattr(helpers, "MIN_CLIPS", 0)
    monkeypatch.setattr(helpers, "MAX_PROCESSES", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(pipeline, "GPU_BATCH", 2)
    for owner, name in ((GaussianMixture, "fit"), (text, "edits")):  # in this process only
        monkeypatch.setattr(owner, name, None)
    for own, scores in zip(runs, expected, strict=True):
        found = bench(*own, f"cache_dir={tmp_path / 'b'}").scores
        assert [(r["audio"], r["hypothesis"], r["wer"], r["error"]) for r in found] == [
            (r["audio"], r["hypothesis"], r["wer"], "") for r in scores
        ]


def test_the_check_compares_the_gpu_with_the_cpu(
    small_librispeech, short_transcripts, models, capsys
):
    overrides = [*small_librispeech, "stack=embedded", f"models_dir={models}", "skip=statevc"]
    assert "ok       The GPU agrees with the CPU" in call(check.main, overrides, capsys).out
