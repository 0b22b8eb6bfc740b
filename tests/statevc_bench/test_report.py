import io

import numpy as np
import pandas as pd
import pytest
from fabricate import fabricate
from helpers import rows
from hypothesis import given
from hypothesis import strategies as st

from statevc_bench.report.cli import main
from statevc_bench.report.clips import word_diff
from statevc_bench.results.tabular import read_table, write_table
from statevc_bench.scores.text import edits, loops


def line(text, start):
    return next(own for own in text.splitlines() if own.lstrip("| ").startswith(start))


def test_a_full_run_gets_the_papers_figures_and_verdicts(full_report):
    out, folder = full_report.out, full_report.folder
    table = {row["system"]: row for row in rows(folder / "table1.csv")}
    verdicts = {
        name: table[name]["reproduced"]
        for name in ("linearvc", "freevc", "kdot", "knnvc", "source")
    }
    assert verdicts == {
        "linearvc": "yes",
        "freevc": "yes",
        "kdot": "no: SIM",
        "knnvc": "yes",  # it passes kDOT's WER, but the paper has those two within the tolerance
        "source": "",
    }
    assert {table[name]["same_order"] for name in ("kdot", "knnvc", "statevc", "mklvc")} == {"yes"}
    assert (table["statevc"]["paper_wer"], table["source"]["n_mos"]) == ("8.01", "")
    assert [row["paper_wer"] for row in rows(folder / "table2.csv")] == [
        "40.28",
        "13.82",
        "8.44",
        "9.14",
        "8.44",
    ]

    assert " holds " in line(out, "StateVC has a lower WER than kNN-VC")
    assert " not distinguishable " in line(out, "StateVC has a lower WER than MKL-VC")
    assert " reversed " in line(out, "StateVC has a lower CER than MKL-VC")
    assert " holds " in line(out, "Shared states and Hungarian matching have nearly")
    assert len([own for own in out.splitlines() if own.startswith(("SIM rises", "WER rises"))]) == 5

    markdown = (folder / "table1.md").read_text()
    assert line(markdown, "LinearVC").count("**") == 2  # the best SIM
    wers = [line(markdown, name).split("|")[3] for name in ("MKL-VC", "StateVC")]
    assert sorted(("†" in wer, "**" in wer) for wer in wers) == [(False, True), (True, False)]
    assert "**" not in line(markdown, "Source audio")  # though its WER is the lowest
    assert (folder / "figure2.pdf").read_bytes().count(b"/Subtype /Image") == 0


@pytest.mark.parametrize(
    ("overrides", "options", "beside"),
    [
        ((), {"count": 200}, True),
        ((), {"status": "not released"}, False),
        (("stack=embedded",), {"count": 200}, False),
        (("method.k_max=2",), {}, False),
    ],
)
def test_the_paper_is_shown_only_where_it_is_comparable(
    report, tmp_path, overrides, options, beside
):
    out = report(fabricate(tmp_path / "run", *overrides, **options)).out
    assert ("Beside the paper" in out, "open: partial run" in out) == (beside, beside)
    assert "The paper's claims" not in out


def test_order_is_judged_apart_and_one_unreleased_file_costs_only_its_rows(report, tmp_path):
    def one_unreleased(run):
        run.record["weights"] = [{"file": "freevc.pth", "sha256": "", "status": "not released"}]
        run.record["weights_of"] = {
            name: ["freevc.pth"] * (name == "freevc") for name in run.systems
        }

    swapped = {"statevc": {"sim": 0.947}, "mklvc": {"sim": 0.948}}
    run = fabricate(tmp_path / "run", "experiment=table1", figures=swapped, edit=one_unreleased)
    out = report(run).out
    table = {r["system"]: (r["reproduced"], r["same_order"]) for r in rows(run / "table1.csv")}
    assert (table["mklvc"], table["knnvc"], table["freevc"]) == (
        ("yes", "no: SIM"),
        ("yes", "yes"),
        ("", ""),
    )
    assert "The figures of FreeVC are not comparable" in " ".join(out.split())
    assert ("WER than kDOT" in out, "WER than FreeVC " in out) == (True, False)


def test_failed_pairs_unrank_a_system_and_differences_use_the_rest(report, tmp_path):
    def fail(results):
        lost = results.scores.index[results.scores["system"] == "linearvc"][:50]
        results.scores.loc[lost, results.scores.select_dtypes("number").columns] = np.nan
        results.scores.loc[lost, "error"] = "broken"

    folder = fabricate(tmp_path / "run", "experiment=table1", count=300, edit=fail)
    out = report(folder, "--compare-to", "knnvc").out
    assert "*" not in line(out, "LinearVC (50 failed)")
    assert "*" in line(out, "kNN-VC")
    scores = pd.read_csv(folder / "scores.csv").pivot(
        index=["source", "reference"], columns="system", values="sim"
    )
    table = pd.read_csv(folder / "table1.csv", index_col="system")
    assert table.loc["linearvc", "sim_difference"] == pytest.approx(
        (scores["linearvc"] - scores["knnvc"]).mean()
    )
    assert table.loc["knnvc", "sim"] == pytest.approx(scores["knnvc"].mean())


def test_a_loop_counts_in_full_and_is_shown_apart(report, tmp_path):
    text = "the quick brown fox"

    def transcripts(results):
        for i, hypothesis in enumerate([text] * 20 + [" ".join([text] * 50)]):
            counts = edits(text, hypothesis) | {"loops": int(loops(hypothesis))}
            results.scores.loc[i, list(counts)] = list(counts.values())

    report(fabricate(tmp_path / "run", count=21, edit=transcripts))
    (row,) = rows(tmp_path / "run/summary.csv")
    assert [float(row[c]) for c in ("wer", "looping", "wer_without_loops")] == pytest.approx(
        [100 * 49 / 21, 1, 0]
    )


def test_joining_runs(report, tmp_path):
    mine = fabricate(tmp_path / "mine", "method=knnvc", count=300)
    theirs = fabricate(
        tmp_path / "theirs", "experiment=table1", count=200, figures={"knnvc": {"sim": 0.5}}
    )
    again = fabricate(tmp_path / "again", "method=knnvc", count=300)
    assert "beyond the 200" in report(mine, theirs, again, "--output", tmp_path / "joined").out
    table = pd.read_csv(tmp_path / "joined/results.csv", index_col="system")
    assert (len(table), set(table["pairs"])) == (13, {200})
    assert table.loc["knnvc", "sim"] == pytest.approx(
        pd.read_csv(mine / "scores.csv")["sim"][:200].mean()
    )
    gap = table.loc["knnvc_run=2"]
    assert gap["sim_difference_low"] < 0.5 - 0.9512 < gap["sim_difference_high"]
    assert report(tmp_path / "joined").status == 0


@pytest.mark.parametrize(
    ("overrides", "options", "cause"),
    [
        (["stack=embedded"], {}, "the stack differs: paper in"),
        (["judge.decoding=transcribe"], {}, "the wer judge differs: {'decoding': 'greedy'}"),
        ([], {"status": "not released"}, "weights in WavLM-Large.pt differ"),
        ([], {"edit": lambda r: r.record.update(protocol=0)}, "the protocol differs"),
        (
            [],
            {"edit": lambda r: r.record["pairs"].update(sha256_of_all="1")},
            "the pair list differs",
        ),
        (
            [],
            {"edit": lambda r: r.pairs.insert(0, "text", r.pairs.pop("text") + "!")},
            "the corpus differs: text",
        ),
    ],
)
def test_runs_that_mean_something_else_are_refused(report, tmp_path, overrides, options, cause):
    runs = (
        fabricate(tmp_path / "a", count=5),
        fabricate(tmp_path / "b", *overrides, count=5, **options),
    )
    done = report(*runs, "--output", tmp_path / "joined")
    assert (done.status, (tmp_path / "joined").exists()) == (1, False)
    assert cause in done.err


def test_tables_print_in_a_locale_without_their_symbols(tmp_path, monkeypatch):
    printed = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", printed)
    main([str(fabricate(tmp_path / "run", count=5))])
    assert b"SIM ?" in printed.buffer.getvalue()


def test_a_shortened_scores_file_is_refused(report, tmp_path):
    path = fabricate(tmp_path / "run", count=5) / "scores.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    assert "lost or gained rows" in report(path.parent).err


def test_someone_elses_run_writes_only_inside_its_folder(report, tmp_path):
    def escape(results):
        results.record["outputs"][0]["name"] = "../outside"

    assert "run.json" in report(fabricate(tmp_path / "run", count=5, edit=escape)).err
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@given(
    st.lists(st.text(st.sampled_from("'=+-@\t\n ,\"aNA0"), max_size=5), min_size=1),
    st.sampled_from(["csv", "tsv"]),
)
def test_text_survives_a_csv_file_and_is_never_a_formula(tmp_path_factory, texts, suffix):
    path = tmp_path_factory.getbasetemp() / f"table.{suffix}"
    write_table(pd.DataFrame({"text": texts, "number": -1.5}), path)
    assert read_table(path, ("text",)).to_dict("list") == {
        "text": texts,
        "number": [-1.5] * len(texts),
    }
    assert not any(row["text"].startswith(tuple("=+-@\t")) for row in rows(path))


@given(*[st.lists(st.sampled_from("abc"), max_size=6)] * 2)
def test_a_word_diff_holds_both_texts(text, hypothesis):
    diff = list(word_diff(" ".join(text), " ".join(hypothesis)))
    for other, expected in (("extra", text), ("missed", hypothesis)):
        assert " ".join(words for kind, words in diff if kind != other).split() == expected
