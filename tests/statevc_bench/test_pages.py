"""report.html and the samples page, in a browser and in print."""

import re
from pathlib import Path

import pytest
from fabricate import add_audio, fabricate
from helpers import NASTY, rows, tool

from statevc_bench.results.run import Run

A4_TEXT_WIDTH = 703  # pixels, within the page's margins
# Cells whose text leaves the window or the cell, or that have no heading in sight.
LOST_CELLS = """() => [...document.querySelectorAll("table")].flatMap((table) => {
  const headed = table.tHead.offsetHeight > 0, range = document.createRange();
  return [...table.querySelectorAll("td, th")].filter((cell) => {
    if (!cell.hasChildNodes() || (!headed && cell.closest("thead"))) return false;
    range.selectNodeContents(cell);
    const text = range.getBoundingClientRect(), box = cell.getBoundingClientRect();
    const before = () => getComputedStyle(cell, "::before").content;
    const named = headed || cell.tagName == "TH" || before() != "none";
    const edge = Math.min(innerWidth, box.right + 1);
    return !named || !text.width || text.left < 0 || text.right > edge;
  }).map((cell) => `${table.ariaLabel}: ${cell.dataset.heading}`);
}).slice(0, 5)"""


@pytest.fixture(scope="module")
def page(browser, full_report):
    with browser.new_page(offline=True) as page:
        page.goto((full_report.folder / "report.html").as_uri())
        yield page


def assert_whole(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate(LOST_CELLS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_print_has_every_column_and_every_closed_section(page, full_report, tmp_path):
    assert page.locator("details:not([open])").count() > 30
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    text = tool("pdftotext", "-layout", tmp_path / "report.pdf", "-")
    for line in (full_report.folder / "tables/table1_paper.md").read_text().splitlines()[4:13]:
        cells = [re.escape(cell.partition(" ±")[0].strip()) for cell in line.split("|")[2:-1]]
        assert len(cells) == 11
        assert re.search(" +".join(cells), text)
    assert text.count("Lowest SIM") == len(rows(full_report.folder / "summary.csv"))
    assert all(own in text for own in ("WER ↓ by target speaker", "Paired differences in S-MOS"))


@pytest.mark.parametrize(
    ("media", "width"), [("screen", 390), ("screen", 1280), ("print", A4_TEXT_WIDTH)]
)
def test_no_column_of_a_full_report_is_lost(page, media, width):
    page.emulate_media(media=media)
    page.evaluate("for (const own of document.querySelectorAll('details')) own.open = true")
    assert_whole(page, width)
    assert page.locator("#table1 table[aria-label='Beside the paper'] td").count() == 9 * 11
    for shown in page.evaluate("[...document.images].map(image => image.width)"):
        assert 7 / 72 * 25.4 * shown / 80 >= 9  # the height in pixels of a figure's 7 pt type


def test_a_table_that_is_too_wide_would_be_noticed(browser):
    with browser.new_page(viewport={"width": 390, "height": 800}) as page:
        page.set_content(f"<table><thead><tr><th>a<tbody><tr><td>{'wide' * 50}</table>")
        assert page.evaluate(LOST_CELLS)


def test_every_link_and_player_leads_to_a_file(page, full_report):
    query = "[...document.querySelectorAll('a, audio, img')].map(e => e.href || e.src)"
    links = {link.partition("#")[0] for link in page.evaluate(query)}
    assert len(links) > 400
    assert links <= {path.as_uri() for path in full_report.folder.rglob("*")}
    assert page.locator("#worst audio").count() == 3 * page.locator("#worst .case").count() > 500


def test_the_page_plays_from_a_copied_folder_and_text_stays_text(bench, report, browser, tmp_path):
    done = bench(
        "experiment=table1",
        "method=source",
        f"method.name={NASTY}",
        "method.label=null",
        "pairs.limit=2",
    )
    assert rows(done.folder / "summary.csv")[-1]["system"] == f"'{NASTY}"
    scores = done.folder / "scores.csv"
    scores.write_text(
        scores.read_text().replace(done.scores[0]["hypothesis"], "<img src=x onerror=alert(1)>")
    )
    copy = done.folder.rename(tmp_path / "a copy #1")
    assert report(copy).status == 0

    page, faults = browser.new_page(offline=True), []
    page.on("console", lambda message: faults.append(message.text))
    for event in ("pageerror", "requestfailed", "dialog"):
        page.on(event, faults.append)
    page.goto((copy / "report.html").as_uri())
    first, last = (page.locator("#listen details[open] audio").nth(i) for i in (0, -1))
    assert last.get_attribute("aria-label") == NASTY
    for player in (first, last):
        player.evaluate("audio => audio.play()")
        page.wait_for_function("audio => audio.currentTime > 0.1", arg=player.element_handle())
    assert first.evaluate("audio => audio.paused && !audio.ended")
    assert "<img src=x onerror=alert(1)>" in page.inner_text("#listen")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
    assert_whole(page, 375)
    assert not faults
    page.close()


def test_the_worst_pairs_go_by_rate_and_by_similarity(report, tmp_path):
    def edit(run):
        run.scores.loc[[20, 21], ["word_errors", "words", "wer"]] = [[4, 7, 57.1], [20, 90, 22.2]]
        run.scores.loc[22, "sim"] = 0.1

    run = fabricate(tmp_path / "run", count=30, edit=edit)
    report(run)
    worst = (run / "report.html").read_text().partition('id="worst"')[2]
    figures = re.findall(r"<b>(\w+ [\d.%]+)</b>", worst)
    assert (len(figures), figures[0], figures[3]) == (6, "WER 57%", "SIM 0.100")


def test_a_run_keeps_its_worst_pairs_as_they_were_scored(bench, voices):
    def audio(keep):
        folder = bench(*voices, f"audio.keep={keep}", "method.strength=0.87").folder
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.wav")}

    assert audio(0) == {}
    kept = audio(1)  # of 2 pairs, which are both among the worst
    assert len(kept) == 2 * 3
    assert kept == audio("all")


def test_a_second_conversion_that_differs_is_not_passed_off_as_the_worst(bench, voices, tmp_path):
    (tmp_path / "drifting.py").write_text(
        "class Drifting:\n"
        "    def __call__(self, source, reference):\n"
        "        with open(__file__ + '.calls', 'a') as calls:\n"
        "            calls.write('.')\n"
        "            return source + 0.1 * calls.tell()\n"
    )
    target = f"method._target_={tmp_path / 'drifting.py'}:Drifting"
    done = bench(*voices, "method=python", target, "debug=true", "audio.keep=1")
    assert "did not give the scored audio again for 1 of its worst" in done.err
    assert (done.status, len(list(done.folder.glob("audio/*/*.wav")))) == (0, 1)


def site(folder):
    html = (folder / "index.html").read_text()
    return html, [(folder / src).read_bytes() for src in re.findall(r'src="(.*?)"', html)]


def test_a_samples_page_has_pairs_in_rows_and_systems_in_columns(report, browser, tmp_path):
    folder = add_audio(fabricate(tmp_path / "run", "experiment=table1", count=30))
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        assert (
            report(folder, "--samples", tmp_path / name, "--pairs", 4, "--seed", seed).status == 0
        )
    assert site(tmp_path / "a") == site(tmp_path / "b") != site(tmp_path / "c")
    assert "already exists" in report(folder, "--samples", tmp_path / "a").err
    with browser.new_page(offline=True) as page:
        page.goto((tmp_path / "a/index.html").as_uri())
        for width in (390, 1280):
            assert_whole(page, width)
        assert page.inner_text("thead").split()[:3] == ["Source", "Reference", "FreeVC"]
        assert page.locator("audio").count() == 4 * (2 + 9)
        assert "CC BY 4.0" in page.inner_text("footer")
        page.locator("audio").last.evaluate("audio => audio.play()")  # which rejects if it can't

    run = Run.load(folder)
    pair, systems = run.pairs.iloc[3], ["statevc", "knnvc"]
    report(folder, "--samples", tmp_path / "d", "--pairs", pair["name"], "--systems", *systems)
    html, clips = site(tmp_path / "d")
    files = [Path("inputs", f"{pair[side]}.wav") for side in ("source", "reference")]
    files += [run.clip_path(system, pair["source"], pair["reference"]) for system in systems]
    assert clips == [(folder / file).read_bytes() for file in files]
    assert "The authors chose" in html
    err = report(folder, "--samples", tmp_path / "e", "--pairs", run.pairs["name"][29], "x").err
    assert all(cause in err for cause in ("has no audio from", "--pairs x: is not"))
    assert not (tmp_path / "e").exists()


def test_a_samples_page_names_nobody(report, tmp_path):
    def edit(run):
        run.record |= {"commit": "c0ffee1", "corpus": "alice_voices", "overrides": ["a=alice"]}
        run.pairs["name"] = "alice_" + run.pairs["name"]
        for number, system in enumerate(run.record["systems"]):
            label = f"Mine (weights = runs/alice/{number}.pt)"
            system |= {"builtin": "", "settings": {"weights": f"runs/alice/{number}.pt"}}
            run.record["outputs"][0]["parts"][0]["rows"][number]["label"] = system["label"] = label

    run = add_audio(fabricate(tmp_path / "run", "sweep.lambda=[0.5,1]", count=5, edit=edit))
    done = report(run, "--samples", tmp_path / "site")
    assert "give --credit" in done.err
    files = [path for path in (tmp_path / "site").rglob("*") if path.is_file()]
    everything = b"".join(bytes(p.relative_to(tmp_path)) + p.read_bytes() for p in files)
    source = Run.load(run).pairs["source"][0]
    for private in ("alice", "c0ffee1", str(tmp_path), f"{source} "):
        assert private.encode() not in everything
    assert re.findall(r'<th scope="col">(.*?)<', site(tmp_path / "site")[0])[2:] == [
        "Mine 1",
        "Mine 2",
    ]
