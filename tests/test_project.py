"""The shape of the whole: imports, dependencies and the docs' commands."""

import ast
import importlib.metadata
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import ROOT, VOICES, call, rows, save_clip
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import statevc_bench
from statevc_bench.cli import main
from statevc_bench.config.compose import Configs, expand
from statevc_bench.config.setup import load_setup
from statevc_bench.corpora.librispeech import DEMO
from statevc_bench.report import cli as reporting
from statevc_bench.store.segments import Store

PACKAGES = {
    "statevc": ROOT / "statevc",
    "statevc_baselines": ROOT / "baselines/statevc_baselines",
    "statevc_bench": ROOT / "eval/statevc_bench",
}
STAGES = ("corpora", "systems", "judges", "scores", "results", "report")
ORDER = ("store", *STAGES, "run", "config", "listening", "check", "api", "cli", "__init__")


def imports(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_packages_import_one_way():
    for i, folder in enumerate(PACKAGES.values()):
        for file in folder.rglob("*.py"):
            found = {name[0] for name in imports(file)}
            assert not found & {*list(PACKAGES)[i + 1 :], "scripts", "tests"}, file
            assert file.parent.name == "config" or not found & {"hydra", "omegaconf"}, file


def test_a_stage_imports_only_those_that_the_data_has_passed():
    folder = PACKAGES["statevc_bench"]
    for file in folder.rglob("*.py"):
        own = file.relative_to(folder).parts[0].removesuffix(".py")
        allowed = set(ORDER[: ORDER.index(own) + 1])
        assert {name[1] for name in imports(file) if name[0] == folder.name} <= allowed, file


def test_every_imported_library_is_declared():
    """The wheel's check borrows this environment, in which a forgotten one would still import."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["listen"], *extras["mos"], *extras["dnsmos"]]
    declared = {canonicalize_name(Requirement(line).name) for line in wanted}
    files = [file for folder in PACKAGES.values() for file in folder.rglob("*.py")]
    found = {name[0] for file in files for name in imports(file)}
    providers = importlib.metadata.packages_distributions()
    for name in found - sys.stdlib_module_names - PACKAGES.keys():
        assert declared & {*map(canonicalize_name, providers[name])}, name


def test_the_demo_corpus_is_small():
    assert sum(file.stat().st_size for file in DEMO.rglob("*") if file.is_file()) < 2_000_000


def test_the_docs_links_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "results/README.md"]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    ]
    assert len(links) > 10
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_docs_commands_are_valid_configs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_system.py").write_text(blocks_of("../README", "python")[0])
    pages = [page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))]
    text = "\n".join(pages)
    lines = re.findall(r"python run\.py ([^#`\n]+)", text)
    lines += re.findall(r'make reproduce\S* ARGS="([^"]+)"', text)
    lines += re.findall(r"\| `([^`]+)` \|$", (ROOT / "results/README.md").read_text("utf-8"), re.M)
    assert len(lines) > 10
    for words in map(shlex.split, lines):
        for job in expand([word for word in words if word != "-m"], "-m" in words):
            assert load_setup(job, Configs()).systems


def blocks_of(page, language):
    return re.findall(
        f"```{language}\n(.*?)```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.S
    )


def commands_of(page):
    lines = "".join(blocks_of(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line) for line in lines]


def test_the_tutorial_ends_in_a_verdict(tmp_path, monkeypatch, models, store_dir, capsys):
    """Its 11 speakers have two voices and one recording each, so few pairs need converting."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache := user_cache(tmp_path, models, store_dir)))
    for speaker in range(11):
        chapter = cache / f"statevc/LibriSpeech/test-clean/{speaker}/1"
        for number in range(6):
            save_clip(chapter / f"{speaker}-{number}.flac", VOICES[speaker % 2])
        (chapter / "1.trans.txt").write_text("".join(f"{speaker}-{n} THE\n" for n in range(6)))
    (tmp_path / "my_method.py").write_text(blocks_of("tutorial", "python")[0])
    for program, *arguments in commands_of("tutorial"):
        done = call(main if program == "statevc-bench" else reporting.main, arguments, capsys)
        assert done.status == 0, done.err
    assert re.search(r"lead over (MeanShift|StateVC) (is real|may be chance)", done.out)
    assert [row["pairs"] for row in rows(tmp_path / "outputs/compared/summary.csv")] == ["100"] * 2


def test_the_notebook_runs(tmp_path, monkeypatch, models, store_dir):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(user_cache(tmp_path, models, store_dir)))
    cells, names = json.loads((ROOT / "examples/compare.ipynb").read_text("utf-8"))["cells"], {}
    exec("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"), names)
    assert names["after"]["sim"] > names["before"]["sim"]
    assert names["after"]["wer"] < 20
    assert names["run"].summary["system"].tolist() == ["mine", "StateVC", "kNN-VC"]


def test_the_python_page_runs(tmp_path, monkeypatch, models, store_dir):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(user_cache(tmp_path, models, store_dir)))
    save_clip(tmp_path / "source.wav", "john", seconds=3)
    save_clip(tmp_path / "reference.wav", "cori", seconds=3)
    *examples, subclass = blocks_of("python", "python")
    (tmp_path / "shrunk.py").write_text(subclass)
    names = {}
    exec("\n".join(examples), names)
    assert names["converted"].shape == names["nearest"].shape == names["source"].shape
    assert names["run"].summary["system"].tolist() == ["mine", "kNN-VC"]
    assert names["scores"]["sim"] > 0.5
    main(commands_of("python")[0][1:])
    sims = {row["system"]: row["sim"] for row in rows(tmp_path / "outputs/shrunk/summary.csv")}
    assert list(sims) == ["Shrunk_prior=0", "Shrunk_prior=200"]
    plain = statevc_bench.evaluate({"plain": "statevc"}, ["stack=embedded", "data=demo"])
    assert float(sims["Shrunk_prior=0"]) == pytest.approx(plain.summary["sim"][0])
    assert float(sims["Shrunk_prior=200"]) != pytest.approx(plain.summary["sim"][0])


def user_cache(tmp_path, models, store_dir):
    """A home for the default `cache_dir` and `models_dir`."""
    (tmp_path / "home/statevc").mkdir(parents=True)
    Store(tmp_path / "home/statevc").folder.symlink_to(Store(store_dir).folder)
    (tmp_path / "home/statevc/models").symlink_to(models)
    return tmp_path / "home"


def test_the_walk_through_runs_outside_the_checkout(tmp_path, models, store_dir):
    """In a folder with its own `eval.py`, `configs/` and `baselines/`, as users have."""
    for name in ("eval.py", "configs/__init__.py", "baselines/__init__.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("raise SystemExit('this belongs to the user')")
    (tmp_path / "my_method.py").write_text(blocks_of("tutorial", "python")[0])
    (tmp_path / "systems.csv").write_text(blocks_of("your-system", "csv")[0])
    for name in ("a.wav", "b.wav", "seedvc/001.wav", "exp/final/a_b.flac"):
        save_clip(tmp_path / name, "john")
    for voice in VOICES[:2]:
        for number in range(2):
            save_clip(tmp_path / f"voices/{voice}/{number}.wav", voice, number)
    cache = user_cache(tmp_path, models, store_dir)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"XDG_CACHE_HOME": str(cache), "PATH": path}

    def shell(script):
        subprocess.run(["bash", "-euc", script], cwd=tmp_path, env=environment, check=True)

    shell("\n".join(blocks_of("your-system", "sh")))
    joined = {row["system"]: row for row in rows(tmp_path / "outputs/joined/summary.csv")}
    assert list(joined) == ["MeanShift_lambda=0.5", "MeanShift_lambda=1", "my_tool"]
    assert all(row["pairs"] == "6" and float(row["wer"]) < 15 for row in joined.values())
    assert rows(tmp_path / "outputs/voices/summary.csv")[0]["pairs"] == "2"
    assert rows(tmp_path / "outputs/command/summary.csv")[0]["pairs"] == "6"
    assert [row["system"] for row in rows(tmp_path / "outputs/all/summary.csv")] == [
        "Seed-VC",
        "Mine",
    ]


def test_a_new_run_joins_the_published_table_1(bench, report, shared, tmp_path):
    """As the tutorial suggests. It also shows that today's code still gives that table's rows."""
    root, published = shared / "data/LibriSpeech", ROOT / "results/embedded/table1"
    mine = bench(
        "data=librispeech",
        f"data.root={root}",
        "pairs.set=quick",
        "pairs.limit=2",
        "method.name=mine",
    )
    assert report(published, mine.folder, "--output", tmp_path / "both").status == 0
    scores = statevc_bench.load(tmp_path / "both").scores.groupby("system")
    old, new = scores.get_group("statevc"), scores.get_group("mine")
    assert new["sim"].tolist() == pytest.approx(old["sim"].tolist(), abs=1e-4)
    assert new["hypothesis"].tolist() == old["hypothesis"].tolist()
