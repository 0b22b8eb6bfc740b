import hashlib
import io
import itertools
import json
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import soundfile
from helpers import ROOT, VOICES, call, demo_clip, rows, save_clip
from sklearn.mixture import GaussianMixture

from statevc import cli as statevc_cli
from statevc_baselines import KnnVC
from statevc_bench.corpora import splits
from statevc_bench.corpora.librispeech import DEMO
from statevc_bench.judges.whisper import Whisper
from statevc_bench.run import plan as scoring
from statevc_bench.store.segments import Store, segments

TRAINING_FREE = ["linearvc", "kdot", "knnvc", "uscf", "sslgmmvc", "mklvc", "statevc"]
ANCHORS = ["source", "resynthesis", "target"]


def scored(done):
    return [(row["sim"], row["hypothesis"], row["error"]) for row in done.scores]


def test_the_demo_table(bench):
    done = bench("experiment=table1", "audio.keep=2")
    summary = {
        name: {k: float(row[k]) for k in ("sim", "wer", "pairs")}
        for name, row in done.summary.items()
    }
    assert (done.status, list(summary)) == (0, TRAINING_FREE + ANCHORS)
    assert (
        summary["resynthesis"]["sim"] + 0.05 < summary["statevc"]["sim"] < summary["target"]["sim"]
    )
    assert summary["statevc"]["wer"] < 12 < summary["knnvc"]["wer"]
    assert summary["target"]["wer"] == summary["source"]["wer"]  # the same clips, by their own text
    assert all(
        text in done.out
        for text in ("synthetic", "Left out: FreeVC and FreeVC-S", "3 speakers, 6 utterances")
    )
    assert done.summary["statevc"]["wer_low"] == ""
    assert done.record["clips"]["needed"] == 7 * 6 + 3 + 6  # resynthesis and real speech, once each

    pairs = rows(done.folder / "pairs.tsv")
    kept = {f"{pair['source']}_to_{pair['reference']}.wav" for pair in pairs[:2]}
    assert kept <= {path.name for path in (done.folder / "audio/kdot").iterdir()}
    seconds = done.record["seconds"]
    assert {"load", "encode", "convert", "vocode", "asr", "speaker"} < seconds.keys()
    assert sum(seconds.values()) == pytest.approx(2 * seconds["total"], abs=0.02)


def test_a_finished_run_imports_no_model_library(bench, models, store_dir, tmp_path):
    first = bench("sweep.lambda=0.5")
    arguments = [*first.overrides, f"output_dir={tmp_path / 'again'}"]
    again = subprocess.run(
        [sys.executable, "-X", "importtime", ROOT / "run.py", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in again.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"torch", "transformers", "whisper", "sklearn"}
    assert (tmp_path / "again/scores.csv").read_bytes() == (
        first.folder / "scores.csv"
    ).read_bytes()
    assert len(list((tmp_path / "again/audio/statevc_lambda=0.5").iterdir())) == 6


def test_saved_audio_scores_the_same_and_is_what_convert_writes(bench, tmp_path, capsys):
    done = bench("pairs.limit=2")
    folder = done.folder / "audio/statevc"
    rescored = bench(
        "pairs.limit=2", "method=folder", f"method.path={folder}", f"cache_dir={tmp_path / 'empty'}"
    )
    assert scored(rescored) == scored(done)
    pair = rows(done.folder / "pairs.tsv")[0]
    paths = json.loads((done.folder / "local.json").read_text())["paths"]
    flags = [
        "--source",
        paths[pair["source"]],
        "--reference",
        paths[pair["reference"]],
        "--output",
        tmp_path / "c.wav",
    ]
    call(statevc_cli.main, ["convert", "--stack", "embedded", *flags], capsys)
    assert (tmp_path / "c.wav").read_bytes() == (
        folder / f"{pair['source']}_to_{pair['reference']}.wav"
    ).read_bytes()


@pytest.fixture
def two_clips(tmp_path):
    """Overrides for one short pair, with a store of its own."""
    a, b = save_clip(tmp_path / "a.wav", "john"), save_clip(tmp_path / "b.wav", "cori")
    (tmp_path / "m.csv").write_text(f"source,reference,text\n{a},{b},My neighbour keeps bees\n")
    return "data=manifest", f"data.path={tmp_path / 'm.csv'}", f"cache_dir={tmp_path / 'cache'}"


def test_a_change_recomputes_what_depends_on_it_and_nothing_else(bench, loads, two_clips, tmp_path):
    def loaded(*overrides):
        loads.clear()
        assert bench(*two_clips, *overrides).status == 0
        return set(loads)

    after_encoding = {"WorldSynthesis", "Whisper", "Ge2e"}
    assert loaded() == {"WorldAnalysis", *after_encoding}
    assert loaded() == loaded("sweep.lambda=1") == set()
    assert loaded("method=mklvc") == loaded("method.routing=hard") == after_encoding
    assert loaded("method.eps=0.5") == {"WorldSynthesis"}  # Mean ignores it, so the audio is known
    assert loaded("judge.decoding=transcribe") == {"Whisper"}  # the audio was kept
    assert loaded("judge.extra=f0") == {"Pitch"}
    manifest = tmp_path / "m.csv"
    manifest.write_text(manifest.read_text().replace("bees", "wasps"))
    assert loaded() == set()
    save_clip(tmp_path / "a.wav", "john", 1)  # other audio behind the same path
    assert loaded() == {"WorldAnalysis", *after_encoding}


def test_other_weights_under_the_same_name_are_noticed(bench, loads, two_clips, models, tmp_path):
    import safetensors.numpy

    own = tmp_path / "models/whisper-base/model.safetensors"
    own.parent.mkdir(parents=True)
    own.symlink_to(Whisper().weights[0].path(models))
    overrides = [*two_clips, "method=source", f"models_dir={tmp_path / 'models'}"]
    assert bench(*overrides).summary["source"]["weights"] == "released"
    tensors = safetensors.numpy.load_file(own)
    own.unlink()
    tensors["model.decoder.layer_norm.bias"] = tensors[
        "model.decoder.layer_norm.bias"
    ] * np.float32(1.01)
    safetensors.numpy.save_file(tensors, own)
    loads.clear()
    assert bench(*overrides).summary["source"]["weights"] == "not released"
    assert loads == {"Whisper"}
    own.unlink()


def test_a_damaged_store_is_recomputed(bench, two_clips, tmp_path):
    before = bench(*two_clips)
    for path in segments(Store(tmp_path / "cache").folder):
        data = path.read_bytes()
        start = 8 + int.from_bytes(data[:8], "little")
        path.write_bytes(data[:start] + bytes(len(data) - start))
    after = bench(*two_clips)
    assert (after.status, scored(after)) == (0, scored(before))
    assert bench(*two_clips).record["clips"]["computed"] == 0


def test_a_finished_run_reads_the_store_in_the_order_of_its_work(bench, monkeypatch):
    """In the pairs' own order, a full-size run spends minutes on reopening segments."""
    sources, verdict = [], scoring.stored_verdict

    def spy(workspace, job, judge):
        sources.extend([job.source] * (job.method is not None))
        return verdict(workspace, job, judge)

    monkeypatch.setattr(scoring, "stored_verdict", spy)
    bench("sweep.lambda=[0.5,1]")
    assert len(list(itertools.groupby(sources))) == len(set(sources)) == 3


def test_a_sweep_fits_each_mixture_once_and_shares_equal_systems(bench, two_clips, monkeypatch):
    fitted, fit = [], GaussianMixture.fit
    monkeypatch.setattr(
        GaussianMixture, "fit", lambda self, x: fitted.append(self.n_components) or fit(self, x)
    )
    done = bench(
        *two_clips, "sweep.lambda=[0,1]", "sweep.k_max=[2,3]", "sweep.transform=[none,block]"
    )
    assert fitted == [1, 2, 3]
    assert (len(done.summary), done.record["clips"]["needed"]) == (8, 4)  # with the reference
    unchanged = {
        row["sim"] for name, row in done.summary.items() if "lambda=0" in name or "none" in name
    }
    assert unchanged == {bench(*two_clips, "method=resynthesis").summary["resynthesis"]["sim"]}
    assert (done.folder / "sweep.png").exists()


def test_a_cut_reference_is_still_scored_against_the_whole_one(bench):
    done = bench("pairs.limit=1", "sweep.lambda=[0,1]", "sweep.reference_seconds=[2,12]")
    sims = [row["sim"] for row in done.scores]
    assert sims[0] == sims[1] == bench("pairs.limit=1", "method=resynthesis").scores[0]["sim"]
    assert len({*sims[2:], bench("pairs.limit=1").scores[0]["sim"]}) == 3
    assert all(0 < float(row["sim_others"]) < 1 for row in done.scores)


def test_an_unreadable_file_fails_its_pairs_and_no_others(bench, tmp_path):
    shutil.copytree(DEMO, tmp_path / "corpus")
    overrides = [
        "data=librispeech",
        f"data.root={tmp_path / 'corpus'}",
        "data.split=test",
        "pairs.limit=3",
        "method=source",
    ]
    whole = bench(*overrides)
    broken = rows(whole.folder / "pairs.tsv")[0]
    next((tmp_path / "corpus").rglob(f"{broken['source']}.ogg")).write_text("damaged")
    done = bench(*overrides)
    assert done.status == 1
    for before, after in zip(whole.scores, done.scores, strict=True):
        if after["source"] == broken["source"]:
            assert (after["sim"], f"{broken['source']}.ogg: not readable" in after["error"]) == (
                "",
                True,
            )
        else:
            assert after == before
    assert 0 < int(done.summary["source"]["pairs"]) == 3 - int(done.summary["source"]["failed"]) < 3
    assert "failed)" in done.out


def test_one_systems_failure_keeps_the_others_and_is_not_stored(bench, two_clips, monkeypatch):
    convert = KnnVC.convert
    monkeypatch.setattr(KnnVC, "convert", lambda self, pair: convert(self, pair) / (self.k - 2))
    overrides = [*two_clips, "method=knnvc", "+sweep.k=[2,3]"]
    done = bench(*overrides)
    assert (done.status, [row["error"] for row in done.scores]) == (
        1,
        ["KnnVC gave non-finite features", ""],
    )
    monkeypatch.setattr(KnnVC, "convert", convert)
    again = bench(*overrides)
    assert (again.status, again.record["clips"]["computed"]) == (0, 1)


def test_a_run_in_which_everything_fails_still_reports(bench):
    done = bench("sweep.reference_seconds=[100,200]")
    assert (done.status, "for a reference of 100 s" in done.err) == (1, True)
    assert [row["pairs"] for row in done.summary.values()] == ["0", "0"]


def test_another_runs_results_are_moved_aside_whole(bench, tmp_path):
    folder = f"output_dir={tmp_path / 'out'}"
    first = bench("method=source", folder).scores
    (tmp_path / "out/notes.txt").write_text("mine")
    bench("method=source", folder)
    assert not (tmp_path / "out/earlier").exists()
    bench("method=target", folder)
    (earlier,) = (tmp_path / "out/earlier").iterdir()
    assert rows(earlier / "scores.csv") == first
    assert [p.name for p in (earlier / "audio").iterdir()] == ["source"]
    assert [p.name for p in (tmp_path / "out/audio").iterdir()] == ["target"]
    assert (tmp_path / "out/notes.txt").exists()


def test_seeds_repeat_the_run_and_report_the_spread_and_every_draws_warning(bench, monkeypatch):
    warning = "2 of 2 transcripts in Hindi are in another script than their text."
    draws = iter([[], [warning]])
    monkeypatch.setattr("statevc_bench.run.provenance.stray_scripts", lambda _: next(draws))
    done = bench("method=source", "pairs.seed=[0,1]", "pairs.limit=2")
    sims = [float(rows(done.folder / f"seed-{seed}/summary.csv")[0]["sim"]) for seed in (0, 1)]
    assert [float(row["sim"]) for row in rows(done.folder / "seeds.csv")] == sims
    assert sims[0] != sims[1]
    table = (done.folder / "seeds.md").read_text()
    assert f"{np.mean(sims):.4f} | {np.std(sims, ddof=1):.4f}" in table
    assert table.count(warning) == table.count("not comparable with the paper") == 1


def test_a_dry_run_tells_and_touches_nothing(bench, loads, two_clips, mirror, tmp_path):
    assert (
        "2 distinct clips: 0 stored, 2 to run"
        in bench(*two_clips, "method=source", "dry_run=true").out
    )
    paper = bench(
        "stack=paper",
        "data=librispeech",
        "experiment=table1",
        "dry_run=true",
        f"cache_dir={tmp_path / 'c'}",
        f"models_dir={tmp_path / 'm'}",
    )
    assert all(
        text in paper.out for text in ("WavLM-Large.pt (1.26GB)", "dev-clean.tar.gz", "freevc_s")
    )
    assert (loads, mirror.requests) == (set(), [])
    assert {path.name for path in tmp_path.iterdir()} == {"a.wav", "b.wav", "m.csv"}
    bench(*two_clips, "method=source")
    assert "2 stored, 0 to run" in bench(*two_clips, "method=source", "dry_run=true").out


def test_all_missing_files_are_reported_together(bench, loads, mirror, tmp_path):
    done = bench(
        "stack=paper", "data=librispeech", "experiment=table1", f"models_dir={tmp_path / 'm'}"
    )
    assert (done.status, loads, "stack=embedded" in done.err) == (1, set(), True)
    for name in (
        "WavLM-Large.pt",
        "prematch_g_02500000.pt",
        "freevc.pth",
        "freevc-s.pth",
        "pretrained_bak_5805000.pt",
    ):
        assert f"{mirror.server_port}/{name}" in done.err
        assert str(tmp_path / "m" / name) in done.err
    assert all(
        name in done.err
        for name in ("embedding_model.ckpt", "test-clean.tar.gz", "dev-clean.tar.gz")
    )


@pytest.mark.parametrize(
    "overrides", [("data=manifest", "data.path=none"), ("method=folder", "method.path=none")]
)
def test_a_mistyped_path_waits_for_no_download(bench, mirror, tmp_path, overrides):
    done = bench(*overrides, f"models_dir={tmp_path / 'm'}")
    assert (done.status, "none: no such" in done.err, mirror.requests) == (1, True, [])


def test_the_corpus_downloads_and_unpacks_on_first_use(bench, mirror, monkeypatch, tmp_path):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.add(DEMO / "test", "LibriSpeech/test-clean")
        tar.add(DEMO / "SPEAKERS.TXT", "LibriSpeech/SPEAKERS.TXT")
        tar.add(DEMO / "SPEAKERS.TXT", "../escaped")
    mirror.files["test-clean.tar.gz"] = archive.getvalue()
    monkeypatch.setitem(
        splits.ARCHIVES, "test-clean", hashlib.sha256(archive.getvalue()).hexdigest()
    )
    for _ in range(2):
        done = bench("data=librispeech", "experiment=pairs", f"cache_dir={tmp_path / 'cache'}")
        pairs = rows(done.folder / "pairs.tsv")
        assert (len(pairs), {pair["source_sex"] for pair in pairs}) == (30, {"F", "M"})
    assert len(mirror.requests) == 1
    assert not list(tmp_path.rglob("escaped"))


def test_all_nine_systems_run_on_the_paper_stack_and_say_that_the_weights_are_not_released(
    bench, standins, small_librispeech, shallow_whisper, tmp_path
):
    overrides = [*small_librispeech, "stack=paper", f"models_dir={standins}"]
    done = bench(*overrides, "experiment=table1", "pairs.limit=1", f"cache_dir={tmp_path / 'c'}")
    assert (done.status, list(done.summary)) == (
        0,
        ["freevc", "freevc_s", *TRAINING_FREE, *ANCHORS],
    )
    assert len({row["sim"] for row in done.scores}) == 12
    for name in ("table1.md", "table1.tex", "report.html"):
        assert "not the released ones" in (done.folder / name).read_text()
    for name in ("table1.csv", "summary.csv", "scores.csv"):
        assert {row["weights"] for row in rows(done.folder / name)} == {"not released"}
    with soundfile.SoundFile(next((done.folder / "audio/statevc").iterdir())) as file:
        assert "not the released" in file.comment
    assert "Beside the paper" not in done.out
    assert {w["file"]: w["status"] for w in done.record["weights"]}[
        "WavLM-Large.pt"
    ] == "not released"
    assert json.dumps(done.record["judges"]["wer"]).count('"greedy"') == 1


def test_extra_judges(bench, more_models, tmp_path):
    for voice in VOICES[:2]:
        for number in range(4):
            shutil.copy(
                demo_clip(voice, number), save_clip(tmp_path / f"c/{voice}/{number}.ogg", voice)
            )
    overrides = [
        "data=speakers",
        f"data.path={tmp_path / 'c'}",
        "pairs.limit=1",
        "judge.extra=[sim_others,sim_source,eer,f0,mos,wav2vec2,ge2e]",
    ]
    source, target = (bench(*overrides, f"method={name}") for name in ("source", "target"))
    leak, real = source.summary["source"], target.summary["target"]
    assert [
        float(leak[m]) for m in ("sim_source", "f0_corr", "eer", "wer", "wer_wav2vec2")
    ] == pytest.approx([1, 1, 0, 0, 0])
    assert (float(real["eer"]), real["f0_corr"], real["sim_ge2e"]) == (50, "", real["sim"])
    assert float(leak["sim_others"]) + 0.15 < float(real["sim_others"]) < 0.99
    assert 3 < float(real["predicted_mos"]) <= 5
    assert "not rated by listeners" in source.out
    assert "the recogniser's transcript of the source" in " ".join(source.out.split())
