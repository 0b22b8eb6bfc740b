"""What users have stored opens whole. The ratings in these files are scripted, not listeners'."""

import shutil

import pytest
from helpers import ROOT, call, rows

from statevc_bench.listening import cli as listen
from statevc_bench.listening.study import Study
from statevc_bench.report import cli as report


@pytest.fixture(params=sorted(path.name for path in ROOT.glob("tests/data/format-*")))
def stored(request, tmp_path):
    return shutil.copytree(ROOT / "tests/data" / request.param, tmp_path / "stored")


def test_a_stored_run_gives_the_figures_that_it_gave(stored, capsys):
    table = stored / "run/results.csv"
    before = rows(table)
    table.unlink()
    assert call(report.main, [stored / "run"], capsys).status == 0
    assert all(row["n_mos"] and row["sim"] for row in before)
    for old, new in zip(before, rows(table), strict=True):
        for column, value in old.items():
            assert new[column] == value or float(new[column]) == pytest.approx(float(value)), column


def test_a_stored_listening_test_keeps_its_ratings_and_goes_on(stored, capsys):
    ratings = stored / "run/ratings.csv"
    before = rows(ratings)
    ratings.unlink()
    assert (
        call(listen.main, ["report", stored / "test", "--run", stored / "run"], capsys).status == 0
    )
    assert rows(ratings) == before
    trial = Study(stored / "test").current(2)
    assert (trial.position, trial.scale) == (4, "naturalness")
