"""We touch only what we wrote, lose no rating, and share no path. Every rating here is scripted."""

import contextlib
import errno
import shutil
import sqlite3
from pathlib import Path

import pytest
from fabricate import fabricate
from helpers import ROOT, rows
from hypothesis import given
from hypothesis import strategies as st

from statevc_bench.results.privacy import without_paths
from statevc_bench.run import runner


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name[0] != "."}


def rate(listen, run, test, *flags):
    """Make a test in which one listener has given every answer."""
    assert listen("create", run, test, "--listeners", 1, *flags).status == 0
    with contextlib.closing(sqlite3.connect(test / "study.sqlite")) as db, db:
        db.execute(
            "UPDATE trials SET score = "
            "(SELECT CASE system WHEN 'target' THEN 4 ELSE 3 END FROM stimuli WHERE id = stimulus)"
        )


@pytest.mark.parametrize(
    "name", ["pairs.tsv", "results.md", "ratings.csv", "run.json", "files.json"]
)
def test_a_users_file_in_the_way_stops_the_run_first(
    bench, loads, tmp_path, tmp_path_factory, name
):
    (tmp_path / name).write_text("mine")
    done = bench(f"output_dir={tmp_path}", f"cache_dir={tmp_path_factory.mktemp('empty')}")
    assert (done.status, name in done.err, loads) == (1, True, set())
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_a_users_folders_and_edits_stay_where_they_are(bench, report, voices, tmp_path):
    (tmp_path / "corpus").rename(tmp_path / "audio")
    (tmp_path / "inputs").mkdir()
    (tmp_path / "inputs/notes.wav").write_text("mine")
    mine = contents(tmp_path)
    overrides = [
        "data=speakers",
        f"data.path={shutil.copytree(tmp_path / 'audio', tmp_path / 'c')}",
    ]
    overrides += [f"output_dir={tmp_path}"]
    for method in ("source", "target"):
        assert bench(*overrides, f"method={method}").status == 0
    assert mine.items() <= contents(tmp_path).items()

    moved = bench(*overrides, "method=folder", f"method.path={tmp_path / 'audio/target'}")
    assert (moved.status, "is an input of this run" in moved.err) == (1, True)
    (tmp_path / "results.tex").write_text("edited for the paper")
    for done in (bench(*overrides, "method=source"), report(tmp_path)):
        assert (done.status, "results.tex: was edited" in done.err) == (1, True)
    assert (tmp_path / "results.tex").read_text() == "edited for the paper"


def test_an_edited_export_is_not_overwritten(bench, tmp_path):
    overrides = ["experiment=pairs", f"output_dir={tmp_path}"]
    assert [bench(*overrides).status for _ in range(2)] == [0, 0]
    (tmp_path / "manifest.tsv").write_text("edited")
    assert (bench(*overrides).status, (tmp_path / "manifest.tsv").read_text()) == (1, "edited")


def test_a_table_of_format_1_which_may_have_been_edited_is_kept(report, tmp_path):
    run = shutil.copytree(ROOT / "tests/data/format-1/run", tmp_path / "run")
    before = contents(run)
    (run / "results.md").write_text("edited")
    assert report(run).status == 0
    assert [path.read_text() for path in run.glob("earlier/*/results.md")] == ["edited"]
    assert all(path.read_bytes() == before[path] for path in before if path.stem != "results")


def test_scores_survive_an_error_in_the_report(bench, report, voices, monkeypatch):
    def full_disk(run):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(runner, "write_report", full_disk)
    done = bench(*voices, "method=source")
    assert (done.status, len(done.scores), "scores are safe" in done.err) == (1, 2, True)
    assert report(done.folder).status == 0


def test_a_fitted_method_needs_no_rank(report, tmp_path):
    fit = {"split": "dev-clean", "speakers": 2, "utterances": 4, "minutes": 1}
    run = fabricate(
        tmp_path / "run", count=5, edit=lambda r: r.record["systems"][0].update(fit=fit)
    )
    assert "Fitted on 1 minutes" in report(run).out


def test_a_full_disk_is_named(bench, voices, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    done = bench(*voices, "method=source", f"cache_dir={tmp_path / 'small'}")
    assert f"No space left on device: '{tmp_path / 'small'}" in done.err


def test_a_join_has_all_the_audio_and_ratings(bench, report, listen, voices, tmp_path):
    bare, kept = bench(*voices, "audio.keep=0"), bench(*voices, "sweep.lambda=[0.5,1]")
    again = bench(*voices)
    rate(listen, again.folder, tmp_path / "test")
    listen("report", tmp_path / "test")
    report(bare.folder, kept.folder, again.folder, "--output", tmp_path / "joined")
    assert len(list(tmp_path.glob("joined/audio/*/*.wav"))) == 3 * 2
    assert (tmp_path / "joined/report.html").read_text().count("<audio") >= 2 * (3 + 2)
    table = {row["system"]: row["n_mos"] for row in rows(tmp_path / "joined/results.csv")}
    assert table == {"statevc": "3", "statevc_lambda=0.5": "", "statevc_lambda=1": ""}


def test_ratings_are_shown_beside_curves_too_and_a_blank_one_is_named(listen, tmp_path):
    run = fabricate(tmp_path / "run", "experiment=figure2", count=2)
    first, second = (f"{p['source']},{p['reference']}" for p in rows(run / "pairs.tsv"))
    lines = [f"a,statevc_lambda=0.5,{first},naturalness,4", f"a,statevc_k_max=2,{second},N-MOS,"]
    (tmp_path / "r.csv").write_text(
        "\n".join(["listener,system,source,reference,scale,score", *lines])
    )
    done = listen("import", run, tmp_path / "r.csv")
    assert ("N-MOS" in done.out, "4.00" in done.out, "line 3" in done.err) == (True, True, True)


def test_a_rating_stays_while_its_audio_does(bench, listen, voices, tmp_path):
    folder, test = tmp_path / "out", tmp_path / "test"
    bench(*voices, f"output_dir={folder}")
    rate(listen, folder, test)
    listen("report", test)
    before = rows(folder / "ratings.csv")
    moved = ["data=speakers", f"data.path={(tmp_path / 'corpus').rename(tmp_path / 'moved')}"]
    for more in ([], ["judge.extra=f0"], ["audio.keep=0"], ["sweep.lambda=[1,0.5]"]):
        done = bench(*moved, *more, f"output_dir={folder}")
        assert rows(folder / "results.csv")[0]["n_mos"] == "3", more
        shutil.rmtree(folder / "earlier", ignore_errors=True)
        assert (listen("report", test).status, "stay with" in done.err) == (0, False)
        assert len(rows(folder / "ratings.csv")) == len(before)

    done = bench(*moved, "method.k_max=1", "method.transform=block", f"output_dir={folder}")
    assert "4 ratings of 12 are of audio that this run lacks" in done.err
    assert rows(folder / "results.csv")[0]["n_mos"] == ""
    assert [len(rows(path)) for path in folder.glob("earlier/*/ratings.csv")] == [12]
    assert "none of the rated conversions" in listen("report", test).err


def test_the_ratings_of_format_1_survive_a_new_run(bench, listen, tmp_path):
    stored = shutil.copytree(ROOT / "tests/data/format-1", tmp_path / "stored")
    before = rows(stored / "run/ratings.csv")
    demo = ROOT / "eval/statevc_bench/corpora/demo"
    overrides = ["data=librispeech", f"data.root={demo}", "data.split=test", "pairs.limit=3"]
    done = bench(*overrides, "method=knnvc", "sweep.lambda=[0.5,1]", f"output_dir={stored / 'run'}")
    assert (done.record["format"], rows(stored / "run/ratings.csv")) == (2, before)
    assert listen("report", stored / "test", "--run", stored / "run").status == 0
    assert sorted(map(str, rows(stored / "run/ratings.csv"))) == sorted(map(str, before))


def test_a_moved_corpus_gives_the_same_listening_test(bench, listen, voices, tmp_path):
    run = bench(*voices, "audio.keep=0").folder
    rate(listen, run, tmp_path / "before")
    moved = (tmp_path / "corpus").rename(tmp_path / "moved")
    assert "--set data.root" in listen("create", run, tmp_path / "lost").err
    rate(listen, run, tmp_path / "after", "--set", f"data.path={moved}")
    before, after = (sorted(contents(tmp_path / n / "clips").values()) for n in ("before", "after"))
    assert (len(before), before == after) == (2 * 4, True)


def test_files_to_share_hold_no_path(bench, report, voices, models, tmp_path):
    folder = tmp_path / "Ann Lee/out"
    shutil.copytree(bench(*voices, "method=source").folder / "audio/source", folder)
    min(folder.iterdir()).write_text("damaged")
    done = bench(*voices, "method=folder", f"method.path={folder}")
    report(done.folder, "--output", tmp_path / "joined")
    assert "not readable" in str(done.scores)
    for run in (done.folder, tmp_path / "joined"):
        for path, content in contents(run).items():
            found = [own in content for own in (bytes(tmp_path), bytes(models), b"Ann Lee")]
            assert any(found) == (path.name == "local.json"), path


@given(
    st.lists(
        st.sampled_from(["ann", "Ann Lee", "o'neil", "a=b,é", ".cache"]), min_size=1, max_size=4
    ),
    st.sampled_from(["/", "~/", "../../"]),
    st.sampled_from(["{}", "data.path='{}'", "{}: is cut short, 1/2", "No such file: '{}'"]),
)
def test_a_path_keeps_only_its_last_name(folders, start, sentence):
    path = start + "/".join([*folders, "a.wav"])
    assert without_paths(sentence.format(path)) == sentence.format("…/a.wav")


@pytest.mark.parametrize(
    "text", ["SIM / WER", "a/b.wav", "https://example.org/a", "…/a.wav", "1/2"]
)
def test_other_text_is_left_alone(text):
    assert without_paths(text) == text
