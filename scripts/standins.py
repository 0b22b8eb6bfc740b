"""Write stand-in weights beside the real Whisper: python -m scripts.standins SHARED FOLDER"""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from statevc.weights.locate import home

STANDINS = ("freevc", "freevc-s", "freevc-speaker", "hifigan", "wavlm", "wavlm-hf", "xvector")


def write_standins(shared: Path, folder: Path, names: Sequence[str] = STANDINS) -> None:
    script = shared / "checkpoints/make_standins.py"
    subprocess.run([sys.executable, script, folder, "--only", *names], check=True)


if __name__ == "__main__":
    shared, folder = map(Path, sys.argv[1:])
    write_standins(shared, folder)
    (folder / "whisper-base").symlink_to(home() / "models/whisper-base")
