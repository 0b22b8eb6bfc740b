"""The shape of the whole: imports, dependencies and the docs' commands."""

import ast
import importlib.metadata
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import ROOT, VOICES, rows, save_clip
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from statevc_bench.config.compose import Configs, jobs
from statevc_bench.config.setup import load_config
from statevc_bench.corpora.librispeech import DEMO

MAY_IMPORT = {"statevc": set(), "baselines": {"statevc"}, "eval": {"statevc", "baselines"}}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    for file in (ROOT / package).rglob("*.py"):
        found = set(imports(file))
        assert found & {*MAY_IMPORT, "scripts", "tests"} <= {package, *MAY_IMPORT[package]}, file
        if found & {"hydra", "omegaconf"}:
            assert file.parent == ROOT / "eval/config" or file == ROOT / "eval/cli.py"


def test_every_imported_library_is_declared():
    """The wheel's check borrows this environment, in which a forgotten one would still import."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["listen"], *extras["mos"]]
    declared = {canonicalize_name(Requirement(line).name) for line in wanted}
    found = {
        name for p in MAY_IMPORT for file in (ROOT / p).rglob("*.py") for name in imports(file)
    }
    providers = importlib.metadata.packages_distributions()
    for name in found - sys.stdlib_module_names - MAY_IMPORT.keys():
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


def test_the_docs_commands_are_valid_configs_and_their_python_runs():
    pages = [page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))]
    text = "\n".join(pages)
    lines = re.findall(r"python run\.py ([^#`\n]+)", text)
    lines += re.findall(r'make reproduce\S* ARGS="([^"]+)"', text)
    lines += re.findall(r"\| `([^`]+)` \|$", (ROOT / "results/README.md").read_text("utf-8"), re.M)
    assert len(lines) > 10
    for words in map(shlex.split, lines):
        for job in jobs([word for word in words if word != "-m"], "-m" in words):
            assert load_config(job, Configs()).experiment.systems

    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/convert.md").read_text(), re.S)[1], names)
    assert names["converted"].shape == names["nearest"].shape == names["source"].shape


def test_the_walk_through_runs_outside_the_checkout(tmp_path, models, store_dir):
    """In a folder with its own `eval.py`, `configs/` and `baselines/`, as users have."""
    page = (ROOT / "docs/your-system.md").read_text("utf-8")
    for name in ("eval.py", "configs/__init__.py", "baselines/__init__.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("raise SystemExit('this belongs to the user')")
    (tmp_path / "my_method.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    for voice in VOICES[:2]:
        for number in range(2):
            save_clip(tmp_path / f"voices/{voice}/{number}.wav", voice, number)
    cache = tmp_path / "home/statevc"
    shutil.copytree(store_dir, cache)
    (cache / "models").symlink_to(models)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"XDG_CACHE_HOME": str(cache.parent), "PATH": path}

    def shell(script):
        subprocess.run(["bash", "-euc", script], cwd=tmp_path, env=environment, check=True)

    blocks = re.findall(r"```sh\n(.*?)```", page, re.S)
    shell("\n".join(blocks))
    joined = {row["system"]: row for row in rows(tmp_path / "outputs/joined/summary.csv")}
    assert list(joined) == ["MeanShift_lambda=0.5", "MeanShift_lambda=1", "my_tool"]
    assert all(row["pairs"] == "6" and float(row["wer"]) < 15 for row in joined.values())
    assert rows(tmp_path / "outputs/voices/summary.csv")[0]["pairs"] == "2"

    # An edit to the method recomputes its results, and only then.
    method, before = tmp_path / "my_method.py", rows(tmp_path / "outputs/mine/scores.csv")
    method.write_text(method.read_text().replace("+ reference.mean(0)", "+ reference[0]"))
    shell(blocks[0].replace("output_dir=", "pairs.limit=1 output_dir="))
    assert rows(tmp_path / "outputs/mine/scores.csv")[0]["sim"] != before[0]["sim"]
