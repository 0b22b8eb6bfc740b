"""Matrix products for inference that are fast on any x86 processor.

There they go to oneDNN, through the operators that torch's own compiler emits. torch's default,
MKL, reaches under half its speed on AMD processors.
"""

import torch
from torch import Tensor, nn

from statevc.compute.runtime import Arithmetic

_PRIVATE_OPERATORS = ("_reorder_linear_weight", "_linear_pointwise")  # which a release may drop
DTYPES: dict[Arithmetic, torch.dtype] = {
    "fp32": torch.float32,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
}


def has_onednn(tensor: Tensor) -> bool:
    return (
        tensor.device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and all(hasattr(torch.ops.mkldnn, name) for name in _PRIVATE_OPERATORS)
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    )


class Dense(nn.Module):
    """x Wᵀ + b, with W laid out once for the device that it is already on."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self._onednn = has_onednn(weight)
        if self._onednn:
            weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous())
        self._operands = (weight, bias)

    def forward(self, x: Tensor) -> Tensor:
        if self._onednn:
            y: Tensor = torch.ops.mkldnn._linear_pointwise(x, *self._operands, "none", [], "")
            return y
        return nn.functional.linear(x, *self._operands)


def use_dense(module: nn.Module) -> None:
    """Replace every `nn.Linear` inside `module`, which must not change device afterwards."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, Dense(child.weight, child.bias))
        else:
            use_dense(child)
