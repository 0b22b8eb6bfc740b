"""A user's method runs again when anything behind it changes, and only then."""

import json
import os
import subprocess
import sys

import torch
from helpers import ROOT

METHOD = """
import pathlib, sys
sys.path.insert(0, "research")
import installed
from lab import model

class Mine:
    def __init__(self, run="exp/a", parts=None):
        self.weights = "g_best.pt", pathlib.Path(__file__).parent / "assets" / "hubert"
        self.log, self.suffix = "notes.txt", "a.b".split(".")

    def __call__(self, source, reference):
        from helper import A
"""
FILES = {
    "code/mine.py": METHOD,
    "code/helper.py": "A = 1",
    "code/unused.py": "A = 1",
    "code/assets/hubert/model.safetensors": "1",
    "research/lab/__init__.py": "",
    "research/lab/model.py": "from .layers import B",
    "research/lab/layers.py": "B = 1",
    "site-packages/installed.py": "",
    "exp/a/checkpoints/last.ckpt": "1",
    "exp/a/train.log": "1",
    "g_best.pt": "1",
    "notes.txt": "1",
    "table.txt": "1",
}
# Each edit is made in turn, in a fork, which sees the files as a new command would.
SCRIPT = """
import json, os, sys
from statevc_bench.config.own_class import OwnClass
for name, text in json.loads(sys.argv[1]):
    with open(name, "a") as stream:
        stream.write(text)
    if os.fork() == 0:
        recipe = OwnClass("code/mine.py:Mine").build({"parts": {"a": ["table.txt"]}}, "")[0].recipe
        print(recipe.code + recipe.inputs, flush=True)
        os._exit(0)
    os.wait()
"""


def test_what_counts_as_a_change(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    same = [(name, "\nC = 2") for name in ("notes.txt", "exp/a/train.log", "code/unused.py")]
    same += [(name, "  # a comment") for name in ("code/mine.py", "code/helper.py")]
    changing = [(name, "\nC = 2") for name in FILES if name not in dict(same[:3])]
    keys = subprocess.check_output(
        [sys.executable, "-P", "-c", SCRIPT, json.dumps(same + changing)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{tmp_path / 'site-packages'}"},
        text=True,
    ).split()
    assert set(keys[: len(same)]) == {keys[0]}
    assert len(set(keys)) == len(changing) + 1


def test_their_torch_switches_dont_reach_the_judges(bench, tmp_path):
    (tmp_path / "fast.py").write_text(
        "import torch\nclass Fast:\n    def __call__(self, source, reference):\n"
        "        torch.set_float32_matmul_precision('medium')\n"
        "        torch.backends.fp32_precision = 'tf32'\n"
        "        torch.set_default_dtype(torch.float64)\n"
        "        return source + 0.01\n"
    )
    done = bench("pairs.limit=1", "method=python", f"method._target_={tmp_path}/fast.py:Fast")
    assert (done.status, torch.get_float32_matmul_precision()) == (0, "highest")
    assert torch.backends.cudnn.conv.fp32_precision != "tf32"


def test_pre_emption_inside_their_code_ends_the_job(bench, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import logging, types\nfrom submitit.core.job_environment import SignalHandler\n"
        "class Slow:\n    def __call__(self, source, reference):\n"
        "        SignalHandler._exit(types.SimpleNamespace(_logger=logging.getLogger()))\n"
    )
    done = bench("pairs.limit=1", "method=python", f"method._target_={tmp_path}/slow.py:Slow")
    assert (done.status, (done.folder / "run.json").exists()) == (-1, False)
