"""SIM-o, UTMOS, DNSMOS and seed-tts-eval's scorer, each against its makers' outputs."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import DEVICES, demo_clip, error

import statevc_bench
from scripts.standins import write_standins
from statevc.compute.runtime import Runtime
from statevc.io import audio
from statevc.io.errors import UserError
from statevc_bench.config.compose import Configs, expand
from statevc_bench.config.setup import load_setup
from statevc_bench.judges import dnsmos
from statevc_bench.judges.simo import SIMO, SimO
from statevc_bench.judges.utmos import UTMOS, Utmos
from statevc_bench.judges.utmos_network import UtmosNetwork
from statevc_bench.judges.whisper import Whisper
from statevc_bench.scores.measures import cosine
from statevc_bench.scores.text import Reading, edits


@pytest.fixture(scope="module")
def weights(shared, models, tmp_path_factory):
    """Stand-ins for SIM-o and UTMOS, and the real Whisper-base, also under large-v3's name."""
    folder = tmp_path_factory.mktemp("judges")
    write_standins(shared, folder, ["simo", "utmos"])
    for name in ("whisper-base", "whisper-large-v3"):
        (folder / name).symlink_to(models / "whisper-base")
    yield folder
    shutil.rmtree(folder)


def released(shared, name):
    vectors = np.load(shared / f"checkpoints/vectors/{name}.npz")
    return vectors, [audio.from_pcm(vectors[f"wav_{clip}"]) for clip in "ab"]


@pytest.mark.parametrize("device", DEVICES)
def test_simo_matches_seed_tts_eval_in_a_batch_of_two_lengths(shared, weights, device):
    vectors, waves = released(shared, "simo")
    a, b = SimO().load(Runtime(weights, device))(waves)
    assert error(a["embedding"], vectors["embedding_a"]) < 1e-4
    assert error(b["embedding"], vectors["embedding_b"]) < 1e-4
    assert cosine(a, b) == pytest.approx(vectors["similarity"].item(), abs=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_utmos_matches_speechmos_frame_by_frame(shared, weights, device):
    vectors, (a, b) = released(shared, "utmos")
    runtime = Runtime(weights, device)
    frames = UtmosNetwork(UTMOS.path(weights), runtime.device).rate_frames([a, b, a])
    for own, clip in zip(frames, "aba", strict=True):
        assert error(own, vectors[f"frames_{clip}"].ravel()) < 1e-4
    assert Utmos().load(runtime)([b]) == [pytest.approx(vectors["score_b"].item(), abs=1e-4)]


@pytest.mark.parametrize("judge", [SimO(), Utmos()], ids=["simo", "utmos"])
def test_another_networks_file_is_refused_by_name(judge, tmp_path):
    path = judge.weights[0].path(tmp_path)
    torch.save({"model": {"feature_weight": torch.zeros(25)}}, path)
    with pytest.raises(UserError, match=f"{path.name}: does not hold"):
        judge.load(Runtime(tmp_path, "cpu"))


def test_dnsmos_gives_its_packages_overall_score(shared, tmp_path):
    wave = audio.read(next(shared.glob("data/LibriSpeech/**/1089-134686-0004.*")))
    scores = dnsmos.Dnsmos().load(Runtime(tmp_path, "cpu"))([wave, wave / 10])
    assert scores == pytest.approx([3.450, 3.261], abs=5e-4)


@pytest.mark.parametrize("seconds", [0.2, 4.6, 9.01, 9.99, 11, 17.5, 36])
def test_dnsmos_hears_its_packages_windows(seconds):
    from speechmos.dnsmos import DNSMOS

    class Listening:
        def run(self, _, inputs):
            heard.append(inputs["input_1"][0])
            return [[np.ones(3)]]

    theirs, heard = object.__new__(DNSMOS), []
    theirs.onnx_sess = theirs.p808_onnx_sess = Listening()
    theirs.audio_melspec = lambda audio: np.zeros((1, 1))
    wave = np.random.default_rng(0).random(round(seconds * 16_000), np.float32)
    theirs(wave, 16_000, False)
    assert np.array_equal(dnsmos.windows(wave), heard[1::2])


def test_judges_that_are_not_asked_for_are_neither_fetched_nor_imported(tmp_path):
    script = f"""
import sys
from statevc_bench.cli import main
main(["data=demo", "dry_run=true", "precision=fp32", "cache_dir={tmp_path}", "judge.extra=utmos"])
print(sorted({{"onnxruntime", "speechmos", "opencc", "zhon", "transformers"}} & sys.modules.keys()))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert UTMOS.release.name in printed
    assert SIMO.release.name not in printed
    assert printed.endswith("[]\n")


@pytest.mark.parametrize(
    ("text", "heard", "errors", "words"),
    [
        ("A well-known fact.", " a wellknown fact", 0, 3),
        ("A well-known fact.", " A well known fact!", 2, 3),
        ("It's 2 o'clock", "its two o'clock", 2, 3),
        ("It’s (not) [so] “odd”…", "its not so odd", 0, 4),
        ("Mr. Smith", "Mister Smith Smith Smith", 3, 2),
    ],
)
def test_seed_tts_evals_normaliser(text, heard, errors, words):
    reading = Reading(normaliser="seedtts")
    counts = edits(reading.wanted(text), heard, reading)
    assert (counts["word_errors"], counts["words"]) == (errors, words)


def test_seed_tts_evals_recogniser_hears_only_the_first_30_s(models):
    wave = audio.read(demo_clip("john"))
    late = np.concatenate([np.pad(wave, (0, 30 * 16_000 - len(wave))), wave])
    first, both = Whisper(decoding="generate").load(Runtime(models, "cpu"))([wave, late])
    assert first == both
    assert both.count("behind the garage") == 1


def test_a_seedtts_table_names_its_judges_and_averages_over_utterances(
    bench, weights, voices, tmp_path
):
    (tmp_path / "meta.lst").write_text(
        "a|Hi.|corpus/john/john0.wav|One|corpus/cori/cori0.wav\n"
        "b|Hi.|corpus/john/john0.wav|A much longer, well-known text|corpus/cori/cori1.wav\n"
    )
    judges = ["judge=seedtts", "judge.extra=[simo,utmos,dnsmos,ge2e]"]
    data = "data=seedtts", f"data.path={tmp_path / 'meta.lst'}", "judge.language=en"
    for number, name in enumerate("ab"):  # as seed-tts-eval names a system's outputs
        shutil.copy(tmp_path / f"corpus/cori/cori{number}.wav", tmp_path / f"{name}.wav")
    system = "method=folder", f"method.path={tmp_path}"
    done = bench(*data, *judges, *system, f"models_dir={weights}", "audio.keep=0")
    scores, summary = done.scores, done.summary["folder"]
    assert [row["words"] for row in scores] == ["1", "5"]
    rates = [float(row["wer"]) for row in scores]
    pooled = 100 * sum(float(row["word_errors"]) for row in scores) / 6
    assert float(summary["wer"]) == pytest.approx(np.mean(rates)) != pooled
    assert all(row["sim"] == row["simo"] != row["sim_ge2e"] for row in scores)
    assert all(row["utmos"] and 1 <= float(row["dnsmos"]) <= 5 for row in scores)
    assert "judged by SIM-o and Whisper-large-v3" in " ".join(done.out.split())
    assert "N-MOS" not in done.out


def test_the_scorer_takes_other_judges(models):
    chosen = ["judge.normaliser=seedtts", "judge.pooling=utterances", "judge.extra=[ge2e]"]
    scorer = statevc_bench.Scorer("embedded", overrides=chosen, models_dir=models)
    clip = audio.read(demo_clip("john"))[:24_000], 16_000
    rows = scorer.score_batch([clip, clip], [clip, clip], ["No", "A well-known text of five"])
    assert [row["words"] for row in rows] == [1, 5]
    pooled = scorer.pool(rows)
    assert pooled["wer"] == pytest.approx((rows[0]["wer"] + rows[1]["wer"]) / 2)
    assert pooled["sim_ge2e"] == pytest.approx(1)
    for overrides in (["judge.extra=[sim_source]"], ["judge.extra=[eer]"], ["data=demo"]):
        with pytest.raises(ValueError, match=r"needs a run|takes a list"):
            statevc_bench.Scorer("embedded", overrides=overrides)


@pytest.mark.parametrize(
    ("overrides", "is_protocol"),
    [
        ("judge.extra=[simo,whisper-large-v3]", True),
        ("judge.speaker=xvector judge.language=English", True),
        ("judge.speaker=simo", False),
        ("judge.recogniser=wav2vec2", False),
        ("judge.decoding=generate", False),
        ("judge.normaliser=seedtts", False),
        ("judge.pooling=utterances", False),
    ],
)
def test_only_the_papers_judges_leave_a_run_comparable_with_the_paper(overrides, is_protocol):
    setup = load_setup(expand(overrides.split(), False)[0], Configs())
    assert (setup.scoring.describe(["en"]) == {}) == is_protocol
