"""Where models run, and the interface of a model that is described before it is loaded."""

from __future__ import annotations

import os
import platform
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from statevc.compute.cuda import has_usable_gpu
from statevc.io.errors import UserError

if TYPE_CHECKING:
    import torch

    from statevc.weights.locate import Weights

Precision = Literal["auto", "fast", "fp32"]
Arithmetic = Literal["fp32", "bf16", "fp16"]  # what those come to on some hardware
In = TypeVar("In")
Out = TypeVar("Out")


def use_full_fp32() -> None:
    """Forbid TF32 and bfloat16 inside fp32 operations. Call it again after others' code has run.

    torch allows TF32 in convolutions by default, and the switches hold for the whole process.
    """
    import torch

    # What the two switches below would otherwise inherit.
    torch.backends.fp32_precision = "none"  # type: ignore[attr-defined]
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False


@dataclass(frozen=True)
class Runtime:
    models_dir: Path
    requested_device: str = "auto"
    precision: Precision = "auto"
    settled: Arithmetic | None = None  # `arithmetic`, if it is known without asking torch
    # What each clip of the latest batch really ran in. A model may fall back to fp32.
    ran_in: list[Arithmetic] = field(default_factory=list, init=False, compare=False)

    @cached_property
    def device(self) -> torch.device:
        """The torch device. Asking for it imports torch."""
        import torch

        name = self.requested_device
        if name == "any":  # on a login node, whose card doesn't matter
            try:
                return replace(self, requested_device="auto").device
            except UserError:
                name = "cpu"
        if name == "auto":
            name = "cuda" if has_usable_gpu("cuda") else "cpu"
        elif not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", name):
            raise UserError(f"device={name}: should be auto, cpu, cuda or cuda:N")
        elif name != "cpu" and not has_usable_gpu(name):
            raise UserError(f"device={name}: torch finds no such GPU; use auto or cpu")
        device = torch.device(name)
        use_full_fp32()
        return device

    @cached_property
    def arithmetic(self) -> Arithmetic:
        """The 16-bit type that this hardware has units for, if the precision allows it.

        `auto` leaves out a CPU's bfloat16, which moves WER by more than the protocol allows.
        """
        if self.precision == "fp32":
            return "fp32"
        if self.settled:
            return self.settled
        import torch

        if self.device.type == "cuda":
            return "fp16" if torch.cuda.get_device_capability(self.device)[0] >= 7 else "fp32"
        has_units = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)  # a release may drop it
        return "bf16" if self.precision == "fast" and has_units() else "fp32"

    @property
    def vocoder_arithmetic(self) -> Arithmetic:
        """Noise as weak as even float16's rounding moves WER past that bound."""
        return self.arithmetic if self.precision == "fast" else "fp32"

    def describe_device(self) -> str:
        import torch

        machine = self.hardware()
        return str(
            machine.get("gpu") or f"the CPU: {machine['cpu']}, {torch.get_num_threads()} threads"
        )

    def hardware(self, used: bool = True) -> dict[str, Any]:
        """Describe this machine; its device only if it was `used`, which spares importing torch."""
        cpuinfo = Path("/proc/cpuinfo")
        lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
        names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
        result = {
            "system": f"{platform.system()} {platform.machine()}",
            "cpu": names[0] if names else platform.processor(),
            "cores": os.cpu_count(),
        }
        if used:
            import torch

            result["device"] = self.device.type
            if self.device.type == "cuda":
                result["gpu"] = torch.cuda.get_device_name(self.device)
        return result


class Model(ABC, Generic[In, Out]):
    """A stage that maps a batch to one value each: an encoder, a vocoder or a judge.

    The object holds only settings, so stored results can be looked up without loading anything.
    """

    weights: tuple[Weights, ...] = ()

    def arithmetic(self, runtime: Runtime) -> Arithmetic | None:
        """What it computes in; None if `Runtime.precision` can't change its output."""
        return None

    @abstractmethod
    def load(self, runtime: Runtime) -> Callable[[Sequence[In]], list[Out]]: ...


AnyModel = Model[Any, Any]
