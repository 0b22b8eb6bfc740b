import subprocess
import sys

import numpy as np
import pytest
import torch
import whisper
from helpers import DEVICES, demo_clip, error
from hypothesis import given
from hypothesis import strategies as st

from statevc.compute.runtime import Runtime
from statevc.io import audio
from statevc_bench.corpora.librispeech import LibriSpeech
from statevc_bench.corpora.splits import Split
from statevc_bench.judges.ge2e import Ge2e
from statevc_bench.judges.language import SpokenLanguage
from statevc_bench.judges.loops import loops
from statevc_bench.judges.mos import DistillMos
from statevc_bench.judges.wav2vec2 import Wav2Vec2
from statevc_bench.judges.whisper import Whisper, windows
from statevc_bench.judges.whisper_network import load_model
from statevc_bench.judges.xvector import XVector
from statevc_bench.run import language
from statevc_bench.scores.text import edits


@pytest.fixture(scope="module")
def speech(shared):
    return {u.id: u for u in Split(shared / "data/LibriSpeech", "test-clean").utterances()}


@pytest.fixture(scope="module")
def garbled():
    """Speech with its 60 ms pieces shuffled."""
    wave = audio.read(demo_clip("john"))[: 60 * 960].reshape(60, 960)
    return np.random.default_rng(0).permutation(wave).ravel()


@pytest.mark.parametrize("device", DEVICES)
def test_xvector_matches_speechbrain_and_repeats_exactly(shared, standins, tmp_path, device):
    released = np.load(shared / "checkpoints/vectors/xvector.npz")
    name = "spkrec-xvect-voxceleb/embedding_model.ckpt"  # no YAML beside it
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).symlink_to(standins / name)
    embed = XVector().load(Runtime(tmp_path, device))
    waves = [audio.from_pcm(released[f"wav_{clip}"]) for clip in "ab"]
    for clip, wave, together in zip("ab", waves, embed(waves), strict=True):
        assert error(together["embedding"], released[f"embedding_{clip}"]) < 1e-4
        assert np.array_equal(together["embedding"], embed([wave])[0]["embedding"])


@pytest.mark.parametrize("device", DEVICES)
def test_ge2e_matches_resemblyzer_at_any_level(shared, speech, tmp_path, device):
    embed = Ge2e().load(Runtime(tmp_path, device))
    for id, expected in np.load(shared / "vectors/ge2e.npz").items():
        wave = audio.read(speech[id].path)
        assert all(error(e["embedding"], expected) < 1e-4 for e in embed([wave, wave / 8]))
    assert np.isfinite(embed([np.zeros(3200, np.float32)])[0]["embedding"]).all()


def test_ge2e_takes_one_thread_a_clip(tmp_path, monkeypatch):
    """Two would wait for each other at every step of the LSTM, for seconds on a busy machine."""
    threads, forward = [], torch.nn.LSTM.forward
    monkeypatch.setattr(
        torch.nn.LSTM, "forward", lambda *a: threads.append(torch.get_num_threads()) or forward(*a)
    )
    embed, wave = Ge2e().load(Runtime(tmp_path, "cpu")), audio.read(demo_clip("john"))
    alone, together = embed([wave]), embed([wave, wave[:20_000]])
    assert threads == [1, 1, 1]
    assert np.array_equal(alone[0]["embedding"], together[0]["embedding"])


@pytest.mark.parametrize("device", DEVICES)
def test_whisper_gives_the_oracles_text_in_any_batch(models, speech, garbled, device):
    waves = [audio.read(u.path) for u in list(speech.values())[::100]]
    waves += [garbled, np.tile(waves[0][8000:20_000], 35), np.zeros(16_000, np.float32)]
    oracle = load_model(Whisper().weights[0].path(models), torch.device("cpu"))
    options = whisper.DecodingOptions(language="en", without_timestamps=True, fp16=False)
    mels = (whisper.log_mel_spectrogram(whisper.pad_or_trim(wave)) for wave in waves)
    expected = [whisper.decode(oracle, mel, options).text for mel in mels]
    transcribe = Whisper().load(Runtime(models, device, "fp32"))
    assert transcribe(waves) == expected
    assert transcribe(waves[5:2:-1]) == expected[5:2:-1]
    assert any(map(loops, expected))  # so a clip that reaches the length limit is covered


@pytest.mark.parametrize("judge", [Whisper(), Wav2Vec2()], ids=["whisper", "wav2vec2"])
def test_a_clip_over_30_s_is_transcribed_whole(models, more_models, speech, judge):
    long, short = speech["4507-16021-0047"], speech["260-123286-0030"]
    transcribe = judge.load(Runtime(models, "cpu"))
    texts = transcribe([audio.read(u.path) for u in (long, short)])
    assert "course of public affairs" in texts[0].lower()
    counts = edits(long.text, texts[0])
    assert counts["word_errors"] < 0.2 * counts["words"]
    assert texts[1:] == transcribe([audio.read(short.path)])


def test_transcribe_decoding_is_seeded(models, garbled):
    transcribe = Whisper(decoding="transcribe").load(Runtime(models, "cpu"))
    first, clean, again = transcribe(
        [garbled[:16_000], audio.read(demo_clip("john")), garbled[:16_000]]
    )
    assert first == again
    assert "behind the garage" in clean


@given(st.floats(0.2, 130), st.integers(0, 99))
def test_windows_lose_no_sample(seconds, seed):
    wave = np.random.default_rng(seed).random(int(seconds * 16_000), np.float32)
    parts = windows(wave)
    assert np.array_equal(np.concatenate(parts), wave)
    assert len(parts) == 1 if seconds <= 30 else all(5 <= len(p) / 16_000 <= 30 for p in parts)


def test_predicted_mos_is_the_packages_own(tmp_path, garbled):
    import distillmos

    clean = audio.read(demo_clip("john"))
    good, bad = DistillMos().load(Runtime(tmp_path, "cpu"))([clean, garbled])
    with torch.no_grad():
        expected = float(distillmos.ConvTransformerSQAModel().eval()(torch.tensor(clean)[None]))
    assert good == pytest.approx(expected, abs=1e-4)
    assert 1 <= bad < good - 0.5


def test_loading_speechbrain_leaves_tf32_off(standins):
    """In a new process, because it is the first import that turns it on."""
    script = f"""
import pathlib, torch
from statevc_bench.judges.xvector import XVector
from statevc.compute.runtime import Runtime
runtime = Runtime(pathlib.Path({str(standins)!r}), "cpu")
runtime.device
XVector().load(runtime)
print(torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False False\n"


def test_no_source_of_test_clean_is_refused_as_foreign_even_in_noise(models, shared):
    pairs = LibriSpeech(root=shared / "data/LibriSpeech").pairs(0, models)
    waves = [audio.read(path) for path in sorted({pair.source.path for pair in pairs})]
    rng = np.random.default_rng(0)
    noisy = [
        wave + rng.normal(0, wave.std(), len(wave)).astype(np.float32)
        for wave in waves
        if len(wave) >= language.MIN_SECONDS * 16_000
    ]
    heard = SpokenLanguage().load(Runtime(models, "cpu"))(noisy)
    assert len(heard) == 177
    assert min(own["english"] for own in heard) > 2 * language.MIN_ENGLISH
