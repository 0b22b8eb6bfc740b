"""Telling a machine without a GPU from one whose GPU this build of torch can't use."""

import os
import subprocess
import warnings

from statevc.io.errors import UserError


def nvidia_card() -> str | None:
    """The first card that this process may use, as nvidia-smi describes it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return None
    return answer.stdout.strip().partition("\n")[0].replace(", ", ", driver ") or None


def has_usable_gpu(name: str) -> bool:
    """Whether torch can compute on the CUDA device `name`. A card that it can't use is an error."""
    import torch

    with warnings.catch_warnings(record=True) as caught:  # torch gives its reason as a warning
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    cause = str(caught[0].message) if caught else "it finds no CUDA device"
    if available:
        if (torch.device(name).index or 0) >= torch.cuda.device_count():
            return False
        try:
            return bool(torch.ones(1, device=name).add(1).item())
        except RuntimeError as error:  # this build may have no kernels for an old card
            if "out of memory" in str(error):
                raise UserError(
                    f"device={name}: its memory is full; is another job on it?"
                ) from None
            cause = str(error)
    if not (card := nvidia_card()) and not available:
        return False
    raise UserError(
        f"torch {torch.__version__} can't use this machine's GPU ({card or name}): "
        f"{cause.strip().splitlines()[0]}\n"
        "Install a build for your card and driver. For a V100, or a driver before 580:\n"
        "  make install-torch TORCH_INDEX=https://download.pytorch.org/whl/cu126\n"
        "or give that address to pip as --index-url, for torch and torchaudio. "
        "To use the CPU, give device=cpu."
    )
