import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from fabricate import fabricate
from helpers import rows

import statevc_bench
from statevc.io import audio, decoding
from statevc_bench.corpora.conditions import Condition, Inputs
from statevc_bench.corpora.librispeech import Demo

PAIRS = Demo().pairs(0, Path())
BABBLE = Demo().fitting_split(Path())


def snr(noisy, clean):
    """In dB, whatever gain the mixture has."""
    gain = (noisy @ clean) / (clean @ clean)
    return 10 * np.log10(np.square(gain * clean).sum() / np.square(noisy - gain * clean).sum())


@pytest.mark.parametrize(("level", "rate"), [(-5, 16_000), (10, 24_000), (40, 16_000)])
def test_noise_has_the_snr_asked_for_and_never_clips(level, rate):
    pair = PAIRS[0]
    noisy = Inputs(Condition(source_snr=level), BABBLE).source(pair).read(rate=rate)
    assert snr(noisy, audio.read(pair.source.path, to_rate=rate)) == pytest.approx(level, abs=0.5)
    assert np.abs(noisy).max() <= 1


def test_an_utterance_has_its_own_noise_at_every_level_and_in_every_pair():
    def noises(level):
        inputs = Inputs(Condition(reference_snr=level), BABBLE)
        return {(p.reference.id, *vars(inputs.reference(p).noise).values())[:3] for p in PAIRS}

    assert noises(0) == noises(20)
    assert len(noises(0)) == len({starts for _, _, starts in noises(0)}) == 3


def test_a_recording_is_decoded_again_only_after_one_of_its_files_changes(tmp_path, monkeypatch):
    noise, read, decode = tmp_path / "noise.wav", [], decoding.decode
    monkeypatch.setattr(decoding, "decode", lambda *a: read.append(a[0]) or decode(*a))
    noisy = []
    for length in (20_000, 30_000):
        soundfile.write(noise, np.random.default_rng(length).normal(0, 0.1, length), 16_000)
        source = Inputs(Condition(source_snr=5, noise=tmp_path)).source(PAIRS[0])
        noisy.append(source.read())
        source.read().fill(0)  # as a user's code might
        assert np.array_equal(source.read(), noisy[-1])
        assert noisy[-1].any()
    assert read.count(noise) == read.count(PAIRS[0].source.path) == 2
    assert not np.allclose(*noisy, atol=0.01)


def test_the_export_holds_what_a_system_is_given_and_scores_stay_against_clean_speech(
    bench, voices, models, store_dir, tmp_path
):
    (tmp_path / "hum,é").mkdir()
    soundfile.write(
        tmp_path / "hum,é/a.WAV", np.sin(np.arange(20_000)[:, None] * [0.1, 0.1]), 44_100
    )
    condition = ["condition.reference_seconds=0.5", f"condition.noise={tmp_path / 'hum,é'}"]
    condition += ["condition.reference_snr=10", "condition.source_snr=5"]
    export = bench(*voices, *condition, "experiment=pairs")
    assert all(own in export.out.replace("'", "") for own in condition)  # to score its outputs

    heard = []

    class Echo:
        def convert_audio(self, source, reference):
            heard.append((source, reference))
            return reference, 16_000

    overrides = [*voices, "stack=embedded", "judge.language=en"]
    overrides += [f"models_dir={models}", f"cache_dir={store_dir}"]
    run = statevc_bench.evaluate(
        {"echo": Echo(), "source": "source"},
        [*overrides, *condition, f"output_dir={tmp_path / 'run'}"],
    )
    assert run.record["condition"].items() >= {"source_snr": 5, "noise": "noise from hum,é"}.items()
    assert run.summary["sim"][0] < 0.95  # which is 1 against the reference that it was given
    manifest = rows(export.folder / "manifest.tsv")
    for row, pair in zip(manifest, run.pairs.itertuples(), strict=True):
        source, reference = (audio.read(Path(row[side])) for side in ("source", "reference"))
        assert len(reference) == 8000
        assert any(
            np.allclose(source, s, atol=1e-4) and np.allclose(reference, r, atol=1e-4)
            for s, r in heard
        )
        anchor = audio.read(run.folder / run.clip_path("source", pair.source, pair.reference))
        assert np.array_equal(anchor, source)
        clean = audio.read(run.folder / f"inputs/{pair.source}.wav")
        assert snr(source, clean) == pytest.approx(5, abs=0.5)
        Path(row["output"]).parent.mkdir(exist_ok=True)
        shutil.copy(row["reference"], row["output"])

    folder = "method=folder", f"method.path={export.folder / 'converted'}", "judge.language=en"
    scored = bench(*voices, *condition, *folder)
    assert float(scored.summary["folder"]["sim"]) == pytest.approx(run.summary["sim"][0])
    assert "can't check that it had these inputs" in scored.out


def test_a_list_of_levels_gives_a_run_for_each_and_their_plot(bench, small_librispeech):
    lists = "condition.source_snr=[-5]", "condition.reference_seconds=[1]"
    done = bench(*small_librispeech, *lists, "method=mklvc", "pairs.limit=1", "audio.keep=0")
    lines = rows(done.folder / "robustness.csv")
    levels = [(line["reference_seconds"], line["source_snr"]) for line in lines]
    assert levels == [("", ""), ("1", ""), ("", "-5")]
    assert len({line["sim"] for line in lines}) == 3
    assert (done.folder / "robustness.pdf").is_file()

    hardest = statevc_bench.load(done.folder / "source_snr-minus5")
    alone = bench(*(own for own in hardest.local["overrides"] if "output_dir" not in own))
    assert alone.record["clips"]["computed"] == 0
    assert alone.summary["mklvc"]["sim"] == lines[2]["sim"]


def test_separate_runs_share_a_plot_only_if_their_condition_alone_differs(report, tmp_path):
    def run(name, sim, *overrides, **condition):
        def edit(own):
            own.record["condition"] = condition

        figures = {"statevc": {"sim": sim}}
        return fabricate(tmp_path / name, *overrides, count=100, figures=figures, edit=edit)

    clean, noisy = run("a", 0.9), run("b", 0.8, source_snr=10)
    report(clean, run("c", 0.6, source_snr=0), noisy, "--output", tmp_path / "plot")
    changes = [line["sim_change"] for line in rows(tmp_path / "plot/robustness.csv")]
    assert changes[0] == ""
    assert [*map(float, changes[1:])] == pytest.approx([-0.1, -0.3])
    for other, message in (
        (run("d", 0.7, "stack=embedded", source_snr=5), "the stack differs"),
        (run("e", 0.7, source_snr=5, reference_snr=5), "in two conditions"),
        (run("f", 0.7, source_snr=10), "has another run's condition"),
    ):
        assert message in report(clean, noisy, other, "--output", tmp_path / "refused").err


def test_a_plot_refuses_runs_on_other_audio_under_the_same_names(report, tmp_path):
    def run(name, fingerprint, **condition):
        def edit(own):
            own.record["condition"], own.pairs["source_fingerprint"] = condition, fingerprint

        return fabricate(tmp_path / name, count=5, edit=edit)

    done = report(run("a", "1:1"), run("b", "2:2", source_snr=5), "--output", tmp_path / "plot")
    assert (done.status, "the audio of" in done.err) == (1, True)


@pytest.mark.parametrize("condition", [{}, {"source_snr": 5}], ids=["joined", "robustness"])
def test_a_warning_about_scores_reaches_every_table_and_figure_that_shows_them(
    report, tmp_path, condition
):
    warning = "9 of 9 transcripts in Hindi are in another script than their text."

    def edit(own):
        own.record |= {"condition": condition, "left_out": ["Left out: kDOT (skipped).", warning]}

    plain = fabricate(tmp_path / "a", count=5)
    warned = fabricate(tmp_path / "b", "method=knnvc", count=5, edit=edit)
    assert report(plain, warned, "--output", tmp_path / "both").status == 0
    floats = [own for own in (tmp_path / "both").rglob("*.tex") if own.name != "protocol.tex"]
    assert len(floats) >= 2
    assert [own.read_text().count(warning) for own in floats] == [1] * len(floats)
    assert not any("kDOT" in own.read_text() for own in floats)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("experiment=table1 sweep.reference_seconds=3", "use condition.reference_seconds"),
        ("experiment=figure2 condition.reference_seconds=3", "has a duration of its own"),
        ("condition.reference_seconds=500", "of speech for a reference of 500 s"),
        ("condition.source_snr=loud", "condition.source_snr=loud: should be a valid number"),
        ("condition.source_snr=[true]", "condition.source_snr=True: should be a valid number"),
        ("condition.source_snr=[]", "give 1 to 50 values"),
        ("condition.source_snr=[5,0] pairs.seed=[0,1]", "takes one pairs.seed"),
        ("condition.source_snr=5 condition.noise=nowhere", "nowhere: no such folder"),
        (f"condition.source_snr=5 condition.noise={Path(__file__).parent}", "holds no audio"),
        ("condition.noise=.", "needs condition.source_snr"),
        ("condition.source_snr=[5] method=folder method.path=.", "made under one condition"),
    ],
)
def test_an_unfair_or_impossible_condition_is_refused_before_any_work(
    bench, loads, overrides, message
):
    done = bench(*overrides.split())
    assert message in done.err
    assert done.status
    assert not loads
