"""What run.json says about the code and the machine."""

import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from statevc.compute.runtime import Runtime
from statevc_bench.store import keys


def commit() -> str | None:
    """The checkout's commit, marked if it has changes; None for an installed package."""
    root = keys.source_root("statevc")
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return result.stdout.strip()


def versions() -> dict[str, str]:
    names = sorted({"statevc-bench", "hydra-core", "pandas", *keys.LIBRARIES.values()})
    found = {name: version for name in names if (version := keys.version(name))}
    return {"python": platform.python_version(), **found}


def hardware(runtime: Runtime, computed: bool) -> dict[str, Any]:
    """Describe this machine; its device only if the run used it, which spares importing torch."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    result = {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": names[0] if names else platform.processor(),
        "cores": os.cpu_count(),
    }
    if computed:
        result["device"] = runtime.device.type
        if runtime.device.type == "cuda":
            result["gpu"] = sys.modules["torch"].cuda.get_device_name(runtime.device)
    return result
