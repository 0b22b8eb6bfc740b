"""Pack the CUDA tests and the benchmark for a GPU machine that has torch, and no network."""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from scripts.speed.sample import chosen_pairs
from statevc.io.errors import UserError, command
from statevc_bench.corpora.splits import Split

ROOT = Path(__file__).resolve().parents[2]
MAX_PART_BYTES = 55_000_000
SOURCES = 16  # with 39 targets each: enough clips for a run to start its helpers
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
    """The vectors, the stand-ins' generator, and the speech that the tests and benchmark read."""
    corpus = shared / "data/LibriSpeech"
    pairs, utterances = chosen_pairs(corpus, SOURCES), Split(corpus, "test-clean").utterances()
    embedded = set(np.load(shared / "vectors/ge2e.npz"))
    speech = {u for pair in pairs for u in (pair.source, pair.reference)}
    speech |= {*utterances[::100], *(u for u in utterances if u.id in embedded)}
    files = [u.path for u in speech] + [*corpus.glob("test-clean/*/*/*.trans.txt")]
    files += [shared / "data/README.md"]  # LibriSpeech's credit
    files += [
        f for name in ("vectors", "checkpoints") for f in (shared / name).rglob("*") if f.is_file()
    ]
    _copy(files, shared, kit / "shared")
    lines = ["source\treference\ttext"]
    for pair in pairs:
        sides = (f"../shared/{u.path.relative_to(shared)}" for u in (pair.source, pair.reference))
        lines.append("\t".join([*sides, str(pair.source.text)]))
    (kit / "pairs.tsv").write_text("\n".join(lines) + "\n")


def _pack(kit: Path, folder: Path) -> None:
    """The largest wheels fill the first part, and all else makes the second."""
    first, room = [], MAX_PART_BYTES - 100_000
    for wheel in sorted(kit.glob("wheels/*"), key=lambda wheel: -wheel.stat().st_size):
        if wheel.stat().st_size <= room:
            first.append(wheel)
            room -= wheel.stat().st_size
    rest = [file for file in sorted(kit.rglob("*")) if file.is_file() and file not in first]
    folder.mkdir(parents=True, exist_ok=True)
    for number, files in enumerate((first, rest), 1):
        part = folder / f"part{number}.tar.gz"
        with tarfile.open(part, "w:gz", compresslevel=3) as archive:
            for file in files:
                archive.add(file, file.relative_to(kit.parent))
        if (size := part.stat().st_size) >= MAX_PART_BYTES:
            raise UserError(f"{part}: has {size:,} bytes; the limit is {MAX_PART_BYTES:,}")
        print(f"{part}: {size / 1e6:.1f} MB")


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
        _wheels(kit / "wheels", args.python)
        _pack(kit, args.folder)
    print("There, unpack both into one folder, and run: bash gpu-kit/run.sh")


if __name__ == "__main__":
    main()
