"""Say what this machine is, and write the weights that the kit's other steps read."""

import os
import sys
from pathlib import Path

from safetensors.torch import load_file, save_file

from scripts.standins import write_standins
from statevc.compute.runtime import Runtime
from statevc_bench.judges.whisper import Whisper
from statevc_bench.run.provenance import versions

HALVED_WHISPER = "whisper-base-fp16.safetensors"


def restore_whisper(halved: Path, path: Path) -> None:
    """Write the released file again, byte for byte, so that runs know its hash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tensors = {name: tensor.float() for name, tensor in load_file(halved).items()}
    save_file(tensors, path, {"format": "pt"})


if __name__ == "__main__":
    models = Path(os.environ["STATEVC_STANDINS"])
    machine = Runtime(models).hardware()
    print(machine, versions(), sep="\n")
    if machine["device"] != "cuda":
        print("NO GPU: the tests run on a simulated one, and the benchmark on the CPU.")
    write_standins(Path(os.environ["STATEVC_SHARED"]), models)
    restore_whisper(Path(sys.argv[1], HALVED_WHISPER), Whisper().weights[0].path(models))
