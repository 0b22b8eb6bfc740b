"""From a run to a paper: verdicts, reviewers' tables, layouts, LaTeX and figures."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from fabricate import fabricate
from helpers import NASTY, ROOT, rows, tool

from statevc_bench.config.compose import Configs, expand
from statevc_bench.config.setup import load_setup
from statevc_bench.results.run import Run
from statevc_bench.scores.metrics import WER

PREAMBLE = r"""\documentclass[twocolumn,a4paper]{article}
\usepackage[textwidth=170mm,textheight=235mm,columnsep=10mm]{geometry}
\usepackage{booktabs,graphicx}\extrafloats{200}
\renewcommand{\resizebox}[3]{#3} % so that a table which needs scaling is overfull
"""
THREE = "outputs: {t: {rows: [knnvc, mklvc, statevc]}}"


def compiled(folder, files, tmp_path, preamble="", cited=False):
    """The text of a two-column paper with these files, in which nothing may be overfull."""
    paper = shutil.copytree(folder, tmp_path / "paper", ignore=shutil.ignore_patterns("*.csv"))
    body = "".join(rf"\input{{{file}}}" for file in files)
    body += r"\bibliographystyle{ieeetr}\bibliography{statevc}"
    (paper / "paper.tex").write_text(
        rf"{PREAMBLE}{preamble}\begin{{document}}{body}\end{{document}}"
    )
    log = tool("pdflatex", "-halt-on-error", "paper", cwd=paper)
    assert not re.findall("Overfull.*|Float too large.*|Missing character.*", log)
    labels = re.findall(r"\\newlabel{(.*?)}", (paper / "paper.aux").read_text())
    assert len(set(labels)) == len(labels) == len({*files} - {"protocol.tex"})
    if cited:
        assert "Warning" not in tool("bibtex", "paper", cwd=paper)
    text = tool("pdftotext", "-layout", "paper.pdf", "-", cwd=paper)
    shutil.rmtree(paper)
    return " ".join(text.split())


def with_layout(report, run, text, *arguments):
    (path := run.parent / "layout.yaml").write_text(text, "utf-8")
    done = report(run, "--layout", path, *arguments)
    done.out = " ".join(done.out.split())
    return done


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr("statevc_bench.report.figures.draw", lambda *_: None)


def test_every_float_of_a_full_run_fits_a_two_column_paper(full_report, tmp_path):
    folder = full_report.folder
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.tex"))
    assert len(files) > 30
    text = compiled(folder, files, tmp_path, cited=True)
    for row in rows(folder / "table1.csv"):
        assert f"{float(row['wer']):.2f}" in text
    for name in ("table1", "table2", "tables/table1_paper", "tables/claims", "figure2_figure"):
        assert len(re.findall(r"\\begin{(table|figure)", (folder / f"{name}.tex").read_text())) == 1
    assert r"kNN-VC\statevcnotes{\textsuperscript{c}}~\cite{baas2023knnvc}" in (
        (folder / "table1.tex").read_text()
    )
    assert "N-MOS" not in (folder / "table2.tex").read_text()  # whose systems nobody rated
    assert all(own in (folder / "protocol.md").read_text() for own in ("7,800", "x-vector", "Holm"))


@pytest.mark.parametrize("name", ["figure2.pdf", "tradeoff.pdf"])
def test_figures_are_a_column_wide_with_legible_embedded_type(full_report, name):
    path = full_report.folder / name
    width = re.search(r"Page size: +([\d.]+)", tool("pdfinfo", path))[1]
    assert float(width) == pytest.approx(80 / 25.4 * 72, abs=0.1)
    fonts = tool("pdffonts", path).splitlines()[2:]
    assert {tuple(font.split()[1:5]) for font in fonts} == {
        ("CID", "TrueType", "Identity-H", "yes")
    }
    xml = tool("pdftohtml", "-xml", "-stdout", "-zoom", "3", path)
    assert min(map(int, re.findall(r'<fontspec [^>]*size="(\d+)"', xml))) >= 3 * 7
    assert "LibriSpeech" not in xml  # as a footer had


def test_any_name_compiles_and_only_the_warning_outlasts_the_notes(report, tmp_path):
    overrides = "experiment=table1", "method=knnvc", "sweep.lambda=0.5", f"method.label={NASTY}"
    folder = fabricate(tmp_path / "run", *overrides, count=200, status="not released")
    report(folder)
    files = ["table1.tex", "tables/table1_wer_by_speaker.tex", "tradeoff_figure.tex"]
    kept = compiled(folder, files, tmp_path)
    dropped = compiled(folder, files, tmp_path, r"\newcommand{\statevcnotes}[1]{}")
    assert all(own in dropped for own in ("50%", "$x", "alert(1)", "(U+8A9E)"))
    assert ("Our assumption" in kept, "Our assumption" in dropped) == (True, False)
    assert "The weights are not the released ones" in dropped  # in the picture
    assert dropped.count("These weights are not the released") >= 2
    assert "<script>" not in (folder / "table1.md").read_text()


def test_the_documented_layout_is_an_experiment_and_shapes_a_finished_run(report, tmp_path):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/layouts.md").read_text("utf-8"), re.S)[1]
    run = fabricate(tmp_path / "run", "experiment=table1", count=200)
    before = (run / "run.json").read_bytes()
    assert with_layout(report, run, text).status == 0
    assert (run / "run.json").read_bytes() == before
    setup = load_setup(expand([f"experiment={tmp_path / 'layout.yaml'}"], False)[0], Configs())
    names = [row["system"] for row in rows(run / "main.csv")]
    assert names == [system.name for system in setup.systems] == ["knnvc", "mklvc", "statevc"]

    latex, markdown = ((run / f"main.{end}").read_text() for end in ("tex", "md"))
    assert r"\begin{table}" in latex
    assert r"\caption{Results on test-clean}\label{tab:main}" in latex
    assert r"\textbf{StateVC} ($\lambda=1$) & 0.951 &" in latex
    assert "| Method | SIM ↑ | Word errors ↓ |" in markdown
    assert re.search(r"\| StateVC \(ours\) \| 0\.951 \| \**\d\.\d[^\d±]*\|", markdown)
    assert [row["label"] for row in rows(run / "scatter.csv")][-1] == "StateVC (ours)"
    assert "kNN-VC has the highest" in (run / "scatter.md").read_text()
    assert "Proposed" in compiled(run, ["main.tex", "scatter_figure.tex"], tmp_path)


def test_a_curve_joins_only_one_methods_points(report, tmp_path):
    run = fabricate(tmp_path / "run", "experiment=tradeoff", count=5)
    swept = [f"{{method: {name}, sweep: {{lambda: [0.5, 1]}}}}" for name in ("knnvc", "statevc")]
    text = f"outputs: {{t: {{kind: tradeoff, rows: [{', '.join(swept)}, source]}}}}"
    trends = re.findall(r"From (.*?) to (.*?),", with_layout(report, run, text).out)
    assert trends == [(f"{m} (λ = 0.5)", f"{m} (λ = 1)") for m in ("kNN-VC", "StateVC")]
    legend = set(tool("pdftotext", run / "t.pdf", "-").splitlines())
    assert {"kNN-VC", "StateVC", "Source audio"} <= legend


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("outputs: {t: {rows: [statvc]}}", "no system statvc. Did you mean statevc?"),
        ("outputs: {t: {rows: [statevc], colums: []}}", "outputs.t.colums: no such key. Did"),
        ("outputs: {t: {rows: [statevc], columns: [f0]}}", "the run has no column f0"),
        ("outputs: {t: {rows: [statevc], baseline: knn}}", "t.baseline: the run has no system knn"),
        ('outputs: {t: {rows: [{method: statevc, latex: "\\textbf{a}"}]}}', "'single quotes'"),
        ("outputs:\n  t: {rows: [statevc]}\n  t: {rows: [statevc]}", "line 3: t is repeated"),
        ("outputs: {scores: {rows: [statevc]}}", "another file of the run"),
        ("outputs: {../t: {rows: [statevc]}}", "name"),
        ("outputs:\n  t:\n    caption: Table 1: Results", "text with a colon in 'quotes'"),
        ("outputs:\n\tt: {rows: [statevc]}", "indent with spaces"),
        ("outputs: {t: {rows: [{method: statevc, sweep: {lambda: []}}]}}", "1 to 1,000 systems"),
        ("", "should hold keys"),
    ],
)
def test_a_faulty_layout_is_named_and_changes_nothing(report, tmp_path, text, cause):
    run = fabricate(tmp_path / "run", count=5)
    before = sorted(run.iterdir())
    done = with_layout(report, run, text)
    assert (done.status, sorted(run.iterdir())) == (1, before)
    assert cause in done.err
    assert "layout.yaml" in done.err


def test_the_answer_says_which_leads_are_real_and_which_need_the_full_set(
    report, tmp_path, no_plots
):
    def leads(run):
        """StateVC's SIM is ahead by exactly these, and each pair has its own noise of 0.014."""
        sim = run.scores.groupby("system")["sim"]
        behind = {"statevc": 0, "mklvc": 0.00002, "uscf": 0.0012}
        mean = 0.95 - run.scores["system"].map(behind).fillna(0.05)
        run.scores["sim"] += mean - sim.transform("mean")

    run = fabricate(tmp_path / "run", "experiment=table1", "pairs.set=quick", edit=leads)
    out = " ".join(report(run, "--compare-to", "statevc").out.split())
    assert out.startswith(
        "Speaker similarity (SIM): StateVC has the highest, 0.9500. Its lead over MKL-VC may be "
        "chance, and is too small even for all 7,800 pairs to settle. Its lead over USCF may be "
        "chance, but all 7,800 pairs could settle it. Its lead over each of the other 6 is real."
    )
    assert "400 of 7,800 pairs, from the balanced quick set" in out
    verdicts = {r["system"]: r["verdict"] for r in rows(run / "tables/table1_sim_differences.csv")}
    assert [verdicts[name] for name in ("mklvc", "uscf", "kdot")] == [
        "too close for all pairs",
        "needs all pairs",
        "worse",
    ]
    cells = re.findall(r"\n\| (\S+?)(?:<sup>.</sup>)? \| ([^|]*)", (run / "table1.md").read_text())
    assert [name for name, sim in cells if "†" in sim] == ["USCF", "MKL-VC"]


def test_reviewers_tables_agree_with_the_scores(report, tmp_path, no_plots):
    run = fabricate(tmp_path / "run", "experiment=table1", "judge.extra=[sim_others]", count=600)
    with_layout(report, run, THREE)
    scores = pd.read_csv(run / "scores.csv").merge(pd.read_csv(run / "pairs.tsv", sep="\t"))
    for name, by in (("sex", ["source_sex", "reference_sex"]), ("speaker", ["reference_speaker"])):
        sums = scores.groupby(["system", *by])[["word_errors", "words"]].sum()
        table = pd.read_csv(run / f"tables/t_wer_by_{name}.csv", index_col=["system", *by])
        assert len(table) == 3 * (4 if name == "sex" else 40)
        expected = (100 * sums["word_errors"] / sums["words"])[table.index]
        assert table["wer"].tolist() == pytest.approx(expected.tolist())

    for metric in ("sim", "wer", "cer", "sim_others"):
        assert len(list(run.glob(f"tables/t_{metric}_differences.*"))) == 3
    gaps = pd.read_csv(run / "tables/t_wer_differences.csv", index_col="system")
    estimator = Run.load(run).estimator
    p = [estimator.difference(WER, system, "statevc").p for system in gaps.index]
    assert gaps["p"].tolist() == pytest.approx(p, rel=1e-5, abs=0)
    assert (gaps["p"] < 0.05).equals(gaps["difference_low"] * gaps["difference_high"] > 0)
    assert set(gaps["comparisons"]) == {3}
    factors = (gaps["p_corrected"] / gaps["p"]).round(6)
    assert (factors["mklvc"], factors["knnvc"] >= 2) == (1, True)  # Holm's, for the largest p is 1


def test_identical_audio_and_every_cause_of_failure_are_told(report, tmp_path, no_plots):
    def edit(run):
        scores, own = run.scores, run.scores.groupby("system").indices
        scores["audio"] = scores["system"]
        copied = scores.columns.drop("system")
        scores.loc[own["mklvc"], copied] = scores.loc[own["statevc"], copied].to_numpy()
        scores.loc[own["kdot"][:1], scores.select_dtypes("number").columns] = np.nan
        scores.loc[own["uscf"][:22], scores.select_dtypes("number").columns] = np.nan
        scores.loc[scores["sim"].isna(), "error"] = [f"cause {n}" for n in range(23)]

    run = fabricate(tmp_path / "run", "experiment=table1", count=100, edit=edit)
    out = " ".join(report(run).out.split())
    assert "MKL-VC and StateVC have identical audio on every pair." in out
    assert "kDOT failed on 1 pair, and is not ranked." in out
    verdicts = {r["system"]: r["verdict"] for r in rows(run / "tables/table1_wer_differences.csv")}
    assert (verdicts["kdot"], verdicts["uscf"]) == ("worse", "not tested")
    assert "Not tested: too few pairs" in (run / "tables/table1_wer_differences.md").read_text()
    assert "and 3 more causes" in (run / "report.html").read_text()


def test_a_quick_run_joins_a_full_one_but_not_a_prefix_or_another_condition(
    report, tmp_path, no_plots
):
    def noisy(run, noise="babble from dev-clean"):
        run.record["condition"] = {"reference_snr": 10, "noise": noise}

    quick = fabricate(tmp_path / "quick", "method=knnvc", "pairs.set=quick")
    full, first = fabricate(tmp_path / "full"), fabricate(tmp_path / "first", count=500)
    assert "quick set" in report(full, quick, "--output", tmp_path / "a").out
    joined = pd.read_csv(tmp_path / "a/scores.csv").query("system == 'statevc'")
    both = joined.merge(pd.read_csv(full / "scores.csv"), on=["source", "reference"])
    assert (len(both), both["sim_x"].equals(both["sim_y"])) == (400, True)
    assert "same pairs.set" in report(first, quick, "--output", tmp_path / "b").err

    changed = fabricate(tmp_path / "noisy", count=5, edit=noisy)
    other = fabricate(tmp_path / "other", count=5, edit=lambda run: noisy(run, "noise from cafe"))
    assert "the condition differs" in report(other, changed, "--output", tmp_path / "c").err
    clean = fabricate(tmp_path / "clean", count=5)
    assert "robustness.png" in report(clean, changed, "--output", tmp_path / "d").out
    assert not (tmp_path / "d/scores.csv").exists()
    out = report(changed).out
    assert ("reference at 10 dB SNR" in out, "Beside the paper" in out) == (True, False)
    assert "reference at 10 dB SNR" in (changed / "protocol.md").read_text()
    assert rows(changed / "results.csv")[0]["condition"] == "reference_snr=10"
