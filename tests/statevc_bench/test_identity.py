"""What ran, and on which audio, decides what a result is. Its name doesn't."""

import shutil
from pathlib import Path

import pytest
import soundfile
from fabricate import fabricate
from helpers import rows, save_clip

from statevc_bench.config import compose
from statevc_bench.config.setup import load_setup
from statevc_bench.corpora.librispeech import LibriSpeech
from statevc_bench.corpora.recordings import fingerprint
from statevc_bench.report import figures
from statevc_bench.report.paper import known_audio
from statevc_bench.run.workspace import Workspace


def test_another_default_method_gets_its_own_published_figures(report, tmp_path, monkeypatch):
    configs = shutil.copytree(compose.CONFIGS, tmp_path / "configs")
    text = (configs / "config.yaml").read_text()
    (configs / "config.yaml").write_text(text.replace("method: statevc", "method: knnvc"))
    monkeypatch.setattr(compose, "CONFIGS", configs)
    report(fabricate(tmp_path / "run", count=5))
    assert rows(tmp_path / "run/results.csv")[0]["paper_wer"] == "37.5"

    edited = configs / "method/knnvc.yaml"
    edited.write_text(edited.read_text().replace("k: 4", "k: 8"))
    assert "Beside the paper" not in report(fabricate(tmp_path / "edited", count=5)).out


def test_the_paper_stack_with_another_judge_is_not_the_papers(report, tmp_path):
    judge = "stack.speaker_judge._target_=statevc_bench.judges.ge2e.Ge2e"
    assert load_setup([judge], compose.Configs()).stack == "custom"
    assert "Beside the paper" not in report(fabricate(tmp_path / "run", judge)).out


def test_other_audio_under_test_cleans_names_is_not_the_papers(report, shared, tmp_path):
    pairs = LibriSpeech(root=shared / "data/LibriSpeech").pairs(0, Path())
    utterances = {u for pair in pairs for u in (pair.source, pair.reference)}
    assert known_audio() == {u.id: fingerprint(u.path)[:8] for u in utterances}
    for name, audio in (("same", pairs[0].source), ("other", pairs[1].source)):

        def rename(run, audio=audio):
            run.pairs["source"] = run.scores["source"] = pairs[0].source.id
            run.pairs["source_fingerprint"] = fingerprint(audio.path)

        out = report(fabricate(tmp_path / name, count=1, edit=rename)).out
        assert ("Beside the paper" in out) == (name == "same")


def test_runs_join_by_their_audio_and_not_by_its_files(bench, report, voices, tmp_path):
    first = bench(*voices, "method=source")
    for path in list((tmp_path / "corpus").rglob("*.wav")):
        soundfile.write(path.with_suffix(".flac"), *soundfile.read(path, dtype="int16"))
        path.unlink()
    same = bench(*voices, "method=target")
    assert report(first.folder, same.folder, "--output", tmp_path / "a").status == 0
    reference = first.scores[0]["reference"]
    save_clip(next(tmp_path.glob(f"corpus/*/{reference}.flac")), "ljspeech", seconds=0.6)
    other = bench(*voices, "method=target")
    done = report(first.folder, other.folder, "--output", tmp_path / "b")
    assert (done.status, f"the audio of {reference} differs" in done.err) == (1, True)


def test_results_of_one_arithmetic_never_pass_for_anothers(
    bench, voices, standins, loads, tmp_path, monkeypatch
):
    overrides = [*voices, "stack=paper", f"models_dir={standins}", "pairs.limit=1", "device=cpu"]
    overrides += [f"cache_dir={tmp_path / 'store'}"]
    # The conversion and the source's transcript depend on it; the reference's embedding doesn't.
    for arithmetic, computed in (("bf16", 3), ("fp32", 2), ("bf16", 0)):
        monkeypatch.setattr(Workspace, "local_arithmetic", lambda _, own=arithmetic: own)
        done = bench(*overrides, "precision=fast")
        assert done.record["clips"]["computed"] == computed
        assert done.record["precision"] == [done.scores[0]["precision"]] == [arithmetic]
        assert ("in 16 bits" in done.out) == (arithmetic == "bf16")
    assert bench(*overrides, "precision=fp32").record["clips"]["computed"] == 0
    loads.clear()
    default = bench(*overrides)  # as on a GPU: Whisper takes the 16 bits, and the vocoder doesn't
    assert (default.record["precision"], default.scores[0]["precision"]) == (
        ["bf16", "fp32"],
        "fp32",
    )
    assert "PrematchedHifiGan" not in loads  # its audio is that of precision=fp32


@pytest.mark.parametrize(
    ("sweep", "count", "legend"),
    [("[0.5,1]", 5, "Curves start at λ = 0.5"), ("[0,1]", 200, "Curves start at λ = 0\nBars")],
)
def test_a_trade_offs_legend_is_true(report, tmp_path, monkeypatch, sweep, count, legend):
    overrides = ["experiment=single", "experiment.outputs.results.kind=tradeoff"]
    titles, draw = [], figures.Figure.savefig

    def spy(figure, *arguments, **options):
        titles.append(figure.legends[0].get_title().get_text())
        draw(figure, *arguments, **options)

    monkeypatch.setattr(figures.Figure, "savefig", spy)
    report(fabricate(tmp_path / "run", *overrides, f"sweep.lambda={sweep}", count=count))
    assert titles[0].removesuffix(" are at a curve's end") == legend
