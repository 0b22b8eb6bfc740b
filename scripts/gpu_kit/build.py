"""Pack the CUDA tests and the benchmark for a GPU machine that has torch, and no network."""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from safetensors.torch import load_file, save_file

from scripts.gpu_kit.prepare import HALVED_WHISPER
from statevc.io.errors import UserError, command
from statevc.weights.locate import fetch_weights, home
from statevc_bench.judges.whisper import Whisper

ROOT = Path(__file__).resolve().parents[2]
PART_BYTES = 60_000_000
WITHOUT_WHEELS = ("antlr4-python3-runtime", "openai-whisper")  # pure Python, so built here
PLATFORMS = ("manylinux_2_28", "manylinux_2_27", "manylinux_2_17", "manylinux2014")


def _wheels(folder: Path, python: str) -> None:
    lines = Path(__file__).with_name("wheels.txt").read_text().splitlines()
    names = [line for line in lines if line[0] != "#" and line not in WITHOUT_WHEELS]
    common = ["--quiet", "--no-deps", "--constraint", str(ROOT / "constraints.txt")]
    target = ["--only-binary=:all:", f"--python-version={python}"]
    target += [f"--platform={platform}_x86_64" for platform in PLATFORMS]
    for arguments in (
        ["download", *target, f"--dest={folder}", *names],
        ["wheel", f"--wheel-dir={folder}", *WITHOUT_WHEELS],
    ):
        subprocess.run([sys.executable, "-m", "pip", *arguments, *common], check=True)


def _copy(files: list[Path], origin: Path, folder: Path) -> None:
    for file in files:
        target = folder / file.relative_to(origin)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)


def _data(shared: Path, kit: Path) -> None:
    """The vectors, the stand-ins' generator, and the speech with its credit."""
    folders = ("vectors", "checkpoints", "data/LibriSpeech")
    files = [file for name in folders for file in (shared / name).rglob("*") if file.is_file()]
    _copy([*files, shared / "data/README.md"], shared, kit / "shared")


def _whisper(kit: Path) -> None:
    """Whisper was released in float16, so half the bytes hold it exactly."""
    (weights,) = Whisper().weights
    fetch_weights([weights], home() / "models")
    tensors = load_file(weights.path(home() / "models"))
    save_file({name: tensor.half() for name, tensor in tensors.items()}, kit / HALVED_WHISPER)


def _pack(kit: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.glob("part*"):
        earlier.unlink()
    whole = kit.with_suffix(".tar.gz")
    with tarfile.open(whole, "w:gz", compresslevel=1) as archive:
        archive.add(kit, kit.name)
    with whole.open("rb") as stream:
        for number, data in enumerate(iter(lambda: stream.read(PART_BYTES), b""), 1):
            (part := folder / f"part{number:02}").write_bytes(data)
            print(f"{part}: {len(data) / 1e6:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(prog="make gpu-kit", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default="3.12", help="that machine's (default: %(default)s)")
    args = parser.parse_args()
    with command(), tempfile.TemporaryDirectory() as scratch:
        if not (shared := os.environ.get("STATEVC_SHARED")):
            raise UserError("STATEVC_SHARED should name the folder of reference vectors and speech")
        kit = Path(scratch, "gpu-kit")
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
        _copy([ROOT / name for name in names if (ROOT / name).is_file()], ROOT, kit / "project")
        shutil.copyfile(Path(__file__).with_name("run.sh"), kit / "run.sh")
        _data(Path(shared).resolve(), kit)
        _whisper(kit)
        _wheels(kit / "wheels", args.python)
        _pack(kit, args.folder)
    print("There, run: cat part* | tar xz && bash gpu-kit/run.sh")


if __name__ == "__main__":
    main()
