"""Say what this machine is, and write the seeded weights that the kit's other steps read."""

import os
import subprocess
import sys
from pathlib import Path

from scripts.speed.seeded import write_seeded_whisper
from statevc.compute.runtime import Runtime
from statevc_bench.judges.whisper import Whisper
from statevc_bench.run.provenance import versions

STANDINS = ("freevc", "freevc-s", "freevc-speaker", "hifigan", "wavlm", "wavlm-hf", "xvector")


def write_standins(shared: Path, folder: Path) -> None:
    script = shared / "checkpoints/make_standins.py"
    subprocess.run([sys.executable, script, folder, "--only", *STANDINS], check=True)


if __name__ == "__main__":
    models = Path(os.environ["STATEVC_STANDINS"])
    machine = Runtime(models).hardware()
    print(machine, versions(), sep="\n")
    if machine["device"] != "cuda":
        print("NO GPU: the tests run on a simulated one, and the benchmark on the CPU.")
    write_standins(Path(os.environ["STATEVC_SHARED"]), models)
    write_seeded_whisper(Whisper().weights[0].path(models))
