"""Small things that many tests use."""

import csv
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

from statevc_bench.corpora.librispeech import DEMO

ROOT = Path(__file__).resolve().parent.parent
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
VOICES = ("cori", "john", "ljspeech")
NASTY = r"=1+1 <script>alert(1)</script> a_b & 50% $x^2$ \input{x} [é] 語 |#~"


def error(got, want):
    """Relative Frobenius error."""
    got = got.cpu().numpy() if isinstance(got, torch.Tensor) else got
    want = np.asarray(want, np.float64)
    assert got.shape == want.shape
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def frames(vectors, device="cpu"):
    return [torch.tensor(vectors[side], device=device).float() for side in ("source", "reference")]


def random_frames(seed, t=80, n=60, d=16):
    """Source and reference features with three clusters in common."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, 4, (3, d))
    return [
        torch.tensor(
            centres[np.sort(rng.integers(3, size=size))] + rng.normal(shift, 1, (size, d))
        ).float()
        for size, shift in ((t, 0), (n, 0.5))
    ]


def demo_clip(voice, number=0):
    return DEMO / "test" / voice / "test" / f"{voice}-test-{number:04d}.ogg"


def save_clip(path, voice, number=0, seconds=1.5):
    """Save the start of a demo clip, which is quick to convert."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path, soundfile.read(demo_clip(voice, number))[0][: int(seconds * 16000)], 16000
    )
    return path


def rows(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream, delimiter="\t" if path.suffix == ".tsv" else ","))


def tool(name, *arguments, cwd=None):
    """What a program of TeX Live or Poppler prints. Outside CI, the test skips without it."""
    if not shutil.which(name):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {name} on PATH")
    done = subprocess.run(
        [name, *arguments], cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    printed = done.stdout.decode(errors="replace")
    assert done.returncode == 0, printed[-2000:]
    return printed


@dataclass
class Finished:
    status: int
    out: str
    err: str
    folder: Path | None = None

    @property
    def scores(self):
        return rows(self.folder / "scores.csv")

    @property
    def summary(self):
        return {row["system"]: row for row in rows(self.folder / "summary.csv")}

    @property
    def overrides(self):
        return json.loads((self.folder / "local.json").read_text())["overrides"]

    @property
    def record(self):
        return json.loads((self.folder / "run.json").read_text("utf-8"))


def call(main, arguments, capsys):
    """Run a command in this process. An unexpected exception fails the test."""
    capsys.readouterr()
    try:
        main([str(argument) for argument in arguments])
        status = 0
    except SystemExit as stop:
        status = stop.code
    return Finished(status, *capsys.readouterr())
