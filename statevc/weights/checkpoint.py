"""Opening released checkpoints safely, and fitting their tensors to our modules."""

import pickle
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from statevc.io.errors import UserError

Tensors = dict[str, Tensor]
# Rules for `renamed`, from the keys of torch's old weight norm to today's.
WEIGHT_NORM = (
    ("weight_g$", "parametrizations.weight.original0"),
    ("weight_v$", "parametrizations.weight.original1"),
)


def _broken(path: Path) -> UserError:
    return UserError(f"{path}: is not a whole checkpoint. Delete it to download it.")


def read_checkpoint(path: Path) -> Any:
    """Open a torch file without running any code in it."""
    try:
        mappable = zipfile.is_zipfile(path)
        return torch.load(path, map_location="cpu", weights_only=True, mmap=mappable)
    except pickle.UnpicklingError:
        raise UserError(
            f"{path}: is damaged or holds Python objects other than tensors, which are never "
            "loaded because they can run code. Delete it to download the released file."
        ) from None
    except (RuntimeError, EOFError, KeyError, IndexError, UnicodeDecodeError):
        raise _broken(path) from None


def read_safetensors(path: Path) -> Tensors:
    try:
        return safetensors.torch.load_file(path)
    except safetensors.SafetensorError:
        raise _broken(path) from None


@contextmanager
def expecting(path: Path, network: str) -> Iterator[None]:
    """Blame `path` if its tensors don't fit the network that the block builds from them."""
    try:
        yield
    except (KeyError, RuntimeError, TypeError, AttributeError, IndexError) as error:
        if isinstance(error, torch.OutOfMemoryError) or re.search("CUDA|cuDNN|CUBLAS", str(error)):
            raise  # the GPU's fault
        detail = " ".join(str(error).split())[:160]
        raise UserError(f"{path}: does not hold {network} weights ({detail})") from None


def renamed(tensors: Mapping[str, Tensor], rules: Sequence[tuple[str, str]]) -> Tensors:
    """Apply each (pattern, replacement) in turn to every key."""
    result = {}
    for key, tensor in tensors.items():
        for pattern, replacement in rules:
            key = re.sub(pattern, replacement, key)
        result[key] = tensor
    return result


def under(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    """Return the tensors whose key starts with `prefix`, without it."""
    return {key.removeprefix(prefix): t for key, t in tensors.items() if key.startswith(prefix)}


def fill(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """Give `module` a copy of every tensor that it needs, for inference.

    Tensors of layers that it lacks are ignored. One more for a layer that it has, such as a bias,
    means that the checkpoint is of another architecture.
    """
    own = module.state_dict()
    layers = {key.rpartition(".")[0] for key in own} - {""}
    for key in tensors.keys() - own.keys():
        if key.rpartition(".")[0] in layers:
            raise KeyError(f"unexpected {key}")
    copies = {key: tensors[key].to(own[key].dtype, copy=True) for key in own}
    module.load_state_dict(copies, assign=True)
    module.eval().requires_grad_(False)
