"""Does the ranking hold under a second judge of the same kind?"""

import numpy as np
from fabricate import fabricate
from helpers import rows

from statevc_bench.report.agreement import agreement
from statevc_bench.report.analysis import Analysis
from statevc_bench.results.run import Run

SIM = {"statevc": 0.90, "mklvc": 0.88, "knnvc": 0.86, "kdot": 0.86}
SIMO = {"statevc": 0.60, "mklvc": 0.60, "knnvc": 0.70, "kdot": 0.50}
SKIPPED = "skip=[freevc,freevc_s,linearvc,uscf,sslgmmvc]"


def analysed(folder, extra, count):
    def edit(run):
        noise = np.tile(np.random.default_rng(0).normal(0, 0.01, count), len(run.systems))
        for column, means in (("sim", SIM), ("simo", SIMO), ("sim_xvector", SIM)):
            run.scores[column] = run.scores["system"].map(means).fillna(0.99) + noise
        run.scores["utmos"] = 3.0
        run.record["judges"]["sim_xvector"] = run.record["judges"]["sim"]

    fabricate(folder, "experiment=table1", SKIPPED, f"judge.extra={extra}", count=count, edit=edit)
    analysis = Analysis(Run.load(folder))
    return analysis, analysis.outputs[0]


def verdicts(table):
    return {(row.system, row.other): row.verdict for row in table.data.itertuples()}


def test_a_difference_holds_or_flips_only_where_it_is_real(tmp_path):
    analysis, output = analysed(tmp_path / "run", "[simo,utmos]", 400)
    (table,) = agreement(analysis, output)[0].values()  # utmos has no second of its kind
    found = verdicts(table)
    assert found.pop(("kdot", "knnvc")) == "some judges"
    assert found == {
        ("statevc", "knnvc"): "flips",
        ("mklvc", "knnvc"): "flips",
        ("statevc", "mklvc"): "some judges",
        ("statevc", "kdot"): "holds",
        ("mklvc", "kdot"): "holds",
    }
    (text,) = agreement(analysis, output)[1]
    assert "2 are real under every judge, 2 are real under only some and 2 are real in op" in text
    assert "StateVC beats kNN-VC on SIM, but loses on SIM-o." in text


def test_without_intervals_the_report_calls_nothing_real(report, tmp_path):
    analysed(tmp_path / "run", "[simo]", 20)
    printed = " ".join(report(tmp_path / "run").out.split())
    lines = rows(tmp_path / "run/tables/table1_sim_agreement.csv")
    found = {(line["system"], line["other"]): line["verdict"] for line in lines}
    assert found["statevc", "knnvc"] == "order differs"
    assert found["statevc", "kdot"] == "same order"
    assert "systems, 4 are in the same direction but untested and 2 are in opposite" in printed


def test_a_judge_does_not_confirm_itself(tmp_path):
    assert agreement(*analysed(tmp_path / "run", "[xvector]", 20)) == ({}, [])
