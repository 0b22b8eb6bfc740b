"""Every rating here is scripted. None is a listener's."""

import contextlib
import io
import re
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
import soundfile
from fabricate import fabricate
from helpers import rows
from playwright.sync_api import expect

from statevc_bench.corpora.librispeech import LibriSpeech
from statevc_bench.listening import study as study_module
from statevc_bench.listening.loudness import loudness
from statevc_bench.listening.server import make_app
from statevc_bench.listening.study import Study
from statevc_bench.results.run import pairs_frame
from statevc_bench.results.selection import choose_pairs
from statevc_bench.scores.opinions import N_MOS, Opinions


@pytest.fixture
def run(bench, voices):
    """A run on clips of 0.6 s that kept no audio."""
    return bench(*voices, "audio.keep=0")


@pytest.fixture
def study(listen, run, tmp_path):
    assert (
        listen("create", run.folder, tmp_path / "test", "--pairs", 1, "--listeners", 50).status == 0
    )
    return Study(tmp_path / "test")


def trials(study, listener=1):
    """The organiser's view of one listener's order: (system, scale, practice)."""
    query = "SELECT system, scale, practice FROM trials JOIN stimuli ON id = stimulus"
    query += " WHERE listener = ? ORDER BY position"
    return sql(study, query, listener)


def sql(study, query, *values):
    with contextlib.closing(sqlite3.connect(study.folder / "study.sqlite")) as db, db:
        return db.execute(query, values).fetchall()


@contextlib.contextmanager
def serving(study, port=0):
    """Yield the listeners' links. The server ends by SIGKILL."""
    command = [
        Path(sys.executable).with_name("statevc-listen"),
        "serve",
        study.folder,
        "--port",
        str(port),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield [server.stdout.readline().split()[1] for _ in study.tokens()]
        finally:
            server.kill()


def test_a_whole_sitting_survives_a_reload_and_a_killed_server(listen, bench, run, study, browser):
    page, order = browser.new_page(viewport={"width": 375, "height": 700}), trials(study)
    answers = {
        "naturalness": {"source": 5, "target": 4, "statevc": 2},
        "similarity": {"source": 1, "target": 4, "statevc": 3},
    }
    faults = []
    page.on("pageerror", faults.append)

    def choose(position, instructions=False):
        """Hear a trial and choose its answer, by keyboard alone."""
        system, scale, practice = order[position]
        if instructions or position in (0, len(order) // 2):
            expect(page.locator("#start")).to_be_visible()
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
        expect(page.locator("#count")).to_contain_text(f"Trial {position + 1} of {len(order)}")
        for button in ["#reference"] * (scale == "similarity") + ["#clip"]:
            expect(page.locator(button)).to_be_focused()
            expect(page.get_by_role("radio").first).to_be_disabled()
            page.keyboard.press("Enter")
        expect(page.get_by_role("radio").first).to_be_focused()
        page.keyboard.press(str(1 if practice else answers[scale][system]))

    with serving(study) as links:
        page.goto(links[0])
        for position in range(3):
            choose(position)
            page.locator("#next").dblclick() if position == 2 else page.keyboard.press("Enter")
        expect(page.locator("#count")).to_contain_text("Trial 4 ")
        page.reload()
        choose(3, instructions=True)
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("No connection")
    shown = page.locator("#choices :checked").input_value()
    page.keyboard.press("3")  # a change of mind, while the first answer is on its way
    page.get_by_role("radio").nth(2).click(force=True)
    assert page.locator("#choices :checked").input_value() == shown != "3"
    with serving(study, port=links[0].split(":")[2].split("/")[0]):
        for position in range(4, len(order)):
            choose(position)
            page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    page.close()
    assert not faults

    assert "10 of 10  counted" in listen("status", study.folder).out
    for _ in range(2):  # a second time changes nothing
        assert "1 listener on 1 pair;" in listen("report", study.folder).out
    listen("export", study.folder, study.folder / "all.csv")
    listen("import", run.folder, study.folder / "all.csv")
    stored = {
        (row["scale"], row["system"]): int(row["score"]) for row in rows(run.folder / "ratings.csv")
    }
    assert stored == {
        (scale, system): score for scale, own in answers.items() for system, score in own.items()
    }
    assert len(rows(run.folder / "ratings.csv")) == 6
    bench(*run.overrides)  # the same run again keeps its ratings
    (row,) = rows(run.folder / "results.csv")
    assert (row["n_mos"], row["s_mos"], row["n_mos_listeners"]) == ("2", "3", "1")
    assert "| 2.00 | 3.00 |" in (run.folder / "results.md").read_text()


@pytest.fixture
def sitting(study, browser):
    """A page on which the first trial has been heard and answered, but not saved."""
    with serving(study) as links, browser.new_page(viewport={"width": 390, "height": 700}) as page:
        page.goto(f"{links[0]}/")  # as a mail program may pass it on
        page.click("#start")
        expect(page.locator("#clip")).to_be_focused()
        page.mouse.click(2, 2)
        page.keyboard.press("Enter")
        expect(page.get_by_role("radio").first).to_be_enabled()
        page.mouse.click(2, 2)
        page.keyboard.press("4")
        yield page


def test_a_save_stalls_fails_and_is_retried_until_it_counts_once(sitting, study):
    page, status = sitting, sitting.get_by_role("status")
    save = re.compile(r"/t/[^/]+/0$")

    def meet(network, message):
        """Every try meets `network` from now on. Its message must differ from the one before."""
        expect(status).not_to_contain_text(message)
        page.route(save, network)
        expect(status).to_contain_text(message)

    def answering(**answer):
        return lambda route: route.fulfill(**answer)

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route(save, lambda route: None)  # it never answers
    page.keyboard.press("Enter")
    expect(status).to_have_text("Saving…")
    expect(status).to_be_in_viewport()
    expect(status).to_contain_text("The connection is slow")
    for proxy in (
        answering(status=404, body="<h1>Not Found</h1>", content_type="text/html"),
        answering(status=404, json={"message": "no route"}),
        answering(status=200, body="<h1>Sign in to the network</h1>", content_type="text/html"),
    ):
        meet(lambda route: route.abort(), "No connection")
        meet(proxy, "server is not answering. Trying again. Keep this page open")
    assert study.current(1).position == 0

    meet(lose_the_answer, "No connection")
    assert study.current(1).position == 1
    expect(page.locator("#choices :checked")).to_be_disabled()
    clips = (study.folder / "clips").rename(study.folder / "away")
    meet(lambda route: route.continue_(), "This recording is missing from the server")
    clips.rename(study.folder / "clips")
    expect(page.locator("#count")).to_contain_text("Trial 2 ")
    assert sql(study, "SELECT listener, position, score FROM trials WHERE score") == [(1, 0, 4)]

    page.goto(page.url[:-1])
    expect(page.get_by_role("heading")).to_have_text("This link is not valid")
    assert page.locator("meta[name=viewport]").count() == 1


def test_the_attention_rule_waits_for_all_of_a_halfs_anchors(listen, run, study, tmp_path):
    def rate(system, score):
        stimuli = f"SELECT id FROM stimuli WHERE system = '{system}' AND NOT practice"
        where = f"listener = 1 AND scale = 'naturalness' AND stimulus IN ({stimuli})"
        sql(study, f"UPDATE trials SET score = {score} WHERE {where}")

    def counted():
        return {row["counted"] for row in rows(run.folder / "ratings.csv")}

    rate("source", 2)
    rate("statevc", 3)
    listen("export", study.folder, tmp_path / "so_far.csv")
    listen("import", run.folder, tmp_path / "so_far.csv")
    assert counted() == {"1"}
    rate("target", 3)
    listen("report", study.folder)
    assert counted() == {"0"}

    rate("target", 5)  # rated again, after a backup was restored
    err = listen("report", study.folder).err
    assert (re.findall(r"--\w+", err), counted()) == (["--replace"], {"0"})
    assert (listen("report", study.folder, "--replace").status, counted()) == (0, {"1"})


def test_the_organiser_is_told_the_truth(listen, run, tmp_path):
    test = tmp_path / "test"
    done = listen("create", run.folder, test)
    assert "only 2 pairs with a score from every system, so the test has those and not" in done.err
    pairs, count, minutes = Study(test).size()
    assert (pairs, count, minutes) == (2, 16, pytest.approx((16 + 8) * 0.6 / 60, rel=0.03))
    assert "0 to 65535" in listen("serve", test, "--port", 99999).err
    assert "should look like https://" in listen("links", test, "--url", "listen.example.org").err
    assert "\thttps://a.example/b/t/" in listen("links", test, "--url", "https://a.example/b/").out
    (lost := test / "clips" / sql(Study(test), "SELECT file FROM stimuli")[0][0]).unlink()
    assert f"{lost}: no such file" in listen("serve", test, "--port", 0).err


def test_fifty_listeners_at_once_lose_nothing(study):
    sql(study, "UPDATE stimuli SET seconds = 0")  # so that the script needn't wait

    def sit(number, link):
        with requests.Session() as session:
            for position in range(10):
                session.get(f"{link}/{position}/clip", timeout=60).raise_for_status()
                for retry in (0, 1):
                    score = 1 + (number + position + retry) % 4
                    session.post(
                        f"{link}/{position}", json={"score": score}, timeout=60
                    ).raise_for_status()

    with serving(study) as links, ThreadPoolExecutor(50) as pool:
        list(pool.map(sit, range(50), links))
    expected = [1 + (n + p) % 4 for n in range(50) for p in (2, 3, 4, 7, 8, 9)]
    assert study.ratings()["score"].tolist() == expected
    assert len({tuple(trials(study, listener)) for listener in range(1, 51)}) > 25


def test_the_browser_learns_nothing_and_reaches_nothing_else(study, monkeypatch):
    client, link = make_app(study).test_client(), f"/t/{study.tokens()[1]}"
    for path in (
        f"{link[:-1]}/trial",
        f"{link}/1/clip",
        f"{link}/0/reference",
        "/static/../study.sqlite",
        "/clips",
        "/",
    ):
        assert client.get(path).status_code == 404, path
    assert client.post(f"{link}/0", json={"score": 3}).status_code == 409  # not fetched
    client.get(f"{link}/0/clip")
    assert (
        client.post(f"{link}/0", json={"score": 3}).status_code == 409
    )  # too soon to have heard it
    monkeypatch.setattr(study_module, "HEARD_SHARE", 0)
    for body in ({"score": 6}, {"score": 0}, {"score": "3"}, {"score": True}, [3]):
        assert client.post(f"{link}/0", json=body).status_code == 409
    assert client.post(f"{link}/1", json={"score": 3}).status_code == 409

    seen, levels = set(), []
    for position in range(10):
        clip = client.get(f"{link}/{position}/clip")
        seen.add((*(header for header in clip.headers if header[0] != "Date"), clip.data[:44]))
        levels.append(loudness(soundfile.read(io.BytesIO(clip.data))[0]))
        assert client.post(f"{link}/{position}", json={"score": 3}).json.keys() == {
            "position",
            "total",
            "scale",
            "practice",
        }
    assert len(seen) == 1
    assert levels == pytest.approx([-26] * 10, abs=0.1)
    assert study.current(2).position == 0


def test_create_refuses_to_replace_a_test_or_to_use_other_audio(listen, bench, voices, tmp_path):
    run = bench(*voices, "audio.keep=0", f"cache_dir={tmp_path / 'cache'}")
    assert "already exists" in listen("create", run.folder, run.folder).err
    shutil.rmtree(tmp_path / "cache")  # or it would find the scored audio there
    changed = listen("create", run.folder, tmp_path / "other", "--set", "method.strength=0")
    assert "no longer gives the audio that was scored" in changed.err
    assert not (tmp_path / "other").exists()


def test_pairs_are_balanced_and_seeded(shared):
    pairs = pairs_frame(LibriSpeech(root=shared / "data/LibriSpeech").pairs(0, Path()))
    chosen = choose_pairs(pairs, 40, seed=0)
    assert set(Counter(chosen["source_sex"] + chosen["reference_sex"]).values()) == {10}
    assert min(chosen[f"{role}_speaker"].nunique() for role in ("source", "reference")) >= 39
    assert chosen.equals(choose_pairs(pairs, 40, seed=0))
    assert not chosen.equals(choose_pairs(pairs, 40, seed=1))


def test_imported_ratings_follow_the_attention_rule(listen, tmp_path):
    folder = fabricate(tmp_path / "run", "experiment=table1", count=6)
    scores = {
        "natural": (5, 1, 4, 4),
        "deaf": (2, 1, 4, 1),
        "careless": (5, 3, 3, 1),
        "keen": (4, 2, 3, "3,0"),
    }
    asked = [
        ("source", "N-MOS"),
        ("source", "S-MOS"),
        ("target", "Similarity"),
        ("kNN-VC", "naturalness"),
    ]
    lines = [
        f"{listener};{system};{pair['source']};{pair['reference']};{scale};{score}"
        for listener, own in scores.items()
        for (system, scale), score in zip(asked, own, strict=True)
        for pair in rows(folder / "pairs.tsv")
    ]
    path, header = tmp_path / "r.csv", "Listener;System;Source;Reference;Scale;Score"
    path.write_text("\n".join([header, *lines]), "utf-8-sig")
    assert "2 listeners on 6 pairs; 2 more left out" in listen("import", folder, path).out
    table = {row["system"]: row for row in rows(folder / "table1.csv")}
    assert (table["knnvc"]["n_mos"], table["knnvc"]["s_mos"], table["statevc"]["n_mos"]) == (
        "3.5",
        "",
        "",
    )

    before = (folder / "ratings.csv").read_bytes()
    path.write_text("\n".join([header, lines[0][:-1] + "1"]))
    assert "--replace" in listen("import", folder, path).err
    path.write_text(
        "\n".join(
            [header, lines[6][:-1] + "5", lines[0].replace("source", "x"), lines[0], lines[0]]
        )
    )
    err = listen("import", folder, path).err
    assert all(
        cause in err for cause in ("line 2: the score 5", "line 3: no system x", "line 5: the same")
    )
    assert (folder / "ratings.csv").read_bytes() == before


def test_mos_intervals_cover_over_listeners_and_pairs():
    rng, hits = np.random.default_rng(0), []
    listener, pair = (axis.ravel() for axis in np.indices((20, 40)))
    ratings = pd.DataFrame({"listener": listener, "source": pair}).assign(
        study="", reference="", system="a", scale="naturalness", counted=1
    )
    for _ in range(300):
        score = (
            3
            + rng.normal(0, 0.4, 20)[listener]
            + rng.normal(0, 0.5, 40)[pair]
            + rng.normal(0, 0.6, 800)
        )
        estimate = Opinions(ratings.assign(score=score)).estimate(N_MOS, "a")
        hits.append(abs(estimate.value - 3) <= estimate.margin)
    assert 0.92 <= np.mean(hits) <= 0.985


def test_a_missing_extra_is_named_with_its_command(listen, monkeypatch):
    monkeypatch.setitem(sys.modules, "waitress", None)
    done = listen("serve", "test")
    assert (done.status, "pip install flask pyloudnorm waitress" in done.err) == (1, True)
