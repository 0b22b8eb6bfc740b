"""A cuda:0 that computes on the CPU under CUDA's rules, for tests on a machine without a GPU.

It refuses what CUDA refuses: tensors of two devices in one operation, `.numpy()`, oneDNN's
operators, integer matrix products, and memory past `STATE.limit`. It also counts launches, waits
and bytes. It shows nothing of real kernels: not their speed, their rounding or their own limits.
`install` changes torch for the whole process.
"""

import atexit
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

# Composite operators that are one kernel on CUDA, or that would ask the driver which to use.
WHOLE = {
    *("conv1d", "conv2d", "conv_transpose2d", "linear", "lstm", "batch_norm", "layer_norm", "stft"),
    *("scaled_dot_product_attention", "group_norm", "linalg_pinv", "linalg_eigh", "embedding_bag"),
    *("_weight_norm", "dropout"),
}
# cuDNN and cuBLAS sum these in fp32, and round the result to float16.
PRODUCTS = {
    *("conv1d", "conv2d", "conv_transpose2d", "linear", "mm", "bmm"),
    "scaled_dot_product_attention",
}
WAITING = {"_local_scalar_dense", "equal", "nonzero", "bincount", "linalg_eigh", "linalg_pinv"}
NO_KERNEL = {"empty", "empty_like", "empty_strided", "new_empty", "_unsafe_view", "dropout"}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
TAKE_SCALARS = INDEXING | {"fill_", "masked_fill", "masked_fill_", "where", "floor_divide", "rsub"}
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


@dataclass
class State:
    limit: float = float("inf")  # bytes
    live: int = 0
    installed: bool = False
    shapes_only: bool = False  # skip the arithmetic; whatever comes back to the CPU is ones
    counts: Counter[str] = field(default_factory=Counter)  # launches, syncs and bytes


STATE = State()
_lock, _storages, _installed = threading.RLock(), set[int](), ExitStack()


class OnGpu(Tensor):
    """Says that it is on cuda:0. `host` holds its values."""

    host: Tensor
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, host: Tensor) -> "OnGpu":
        layout: dict[str, Any] = {"strides": host.stride(), "storage_offset": host.storage_offset()}
        self = Tensor._make_wrapper_subclass(
            cls, host.shape, dtype=host.dtype, device=torch.device("cuda", 0), **layout
        )
        self.host = host
        return self

    @classmethod
    def __torch_dispatch__(cls, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        return _dispatch(op, args, kwargs or {})

    def numpy(self, *, force: bool = False) -> Any:
        if not force:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        return self.cpu().numpy()

    def tolist(self) -> Any:
        return self.cpu().tolist()

    def __repr__(self) -> str:  # type: ignore[override]
        return f"cuda:0 {self.host!r}"


class _Mode(TorchDispatchMode):
    """Catches the operations that have no input on the device: factories and uploads."""

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _dispatch(op, args, kwargs or {})


def _dispatch(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    name, leaves = op.overloadpacket.__name__, tree_leaves((args, kwargs))
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    target = next((leaf.type for leaf in leaves if isinstance(leaf, torch.device)), None)
    if target != "cuda" and not any(isinstance(tensor, OnGpu) for tensor in tensors):
        return op(*args, **kwargs)
    if "mkldnn" in str(op):
        raise NotImplementedError(f"Could not run '{op}' with arguments from the 'CUDA' backend")
    if name not in WHOLE and op.has_kernel_for_dispatch_key(_COMPOSITE):
        # `to`, `item`, `reshape` and so on, down to what really runs.
        with _Mode():  # type: ignore[no-untyped-call]
            return op._op_dk(_COMPOSITE, *args, **kwargs)
    _check(op, name, args, kwargs, tensors)
    leaves_gpu = target == "cpu" or (name == "copy_" and not isinstance(args[0], OnGpu))
    result = _compute(op, name, tree_map(_on_host, args), tree_map(_on_host, kwargs), leaves_gpu)
    made = [leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor)]
    _count(op, name, args, tensors, made, leaves_gpu)
    if leaves_gpu:
        return result
    given = {id(_on_host(tensor)): tensor for tensor in tensors}

    def on_gpu(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        _allocate(value)
        if op._schema.is_mutable and (old := given.get(id(value))) is not None:
            if (old.shape, old.stride()) != (value.shape, value.stride()):  # `unsqueeze_`, `out=`
                with torch.inference_mode(old.is_inference()):
                    old.data = OnGpu(value)
            return old
        # A view shares its base's version counter, which inference tensors lack.
        with torch.inference_mode(args[0].is_inference()) if op.is_view else ExitStack():
            return OnGpu(value)

    return tree_map(on_gpu, result)


def _on_host(value: Any) -> Any:
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("meta" if STATE.shapes_only else "cpu")
    return value.host if isinstance(value, OnGpu) else value


def _check(op: Any, name: str, args: Any, kwargs: dict[str, Any], tensors: list[Tensor]) -> None:
    if name in ("_to_copy", "copy_") or name.endswith("_like") or name.startswith("new_"):
        return
    written = [kwargs.get("out"), args[0] if op._schema.is_mutable else None]
    indices = args[1] if name in INDEXING and isinstance(args[0], OnGpu) else ()
    for tensor in (own for own in tensors if not isinstance(own, OnGpu)):
        is_scalar = tensor.ndim == 0 and (torch.Tag.pointwise in op.tags or name in TAKE_SCALARS)
        is_index = any(tensor is own for own in indices)
        if any(tensor is own for own in written) or not (is_index or is_scalar):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {op}")
    if name in ("mm", "bmm", "mv", "dot", "addmm") and not args[0].is_floating_point():
        raise RuntimeError(f"{name}_cuda is not implemented for {args[0].dtype}")


def _compute(op: Any, name: str, args: Any, kwargs: dict[str, Any], leaves_gpu: bool) -> Any:
    if STATE.shapes_only and name == "_local_scalar_dense":
        return 1
    if STATE.shapes_only and leaves_gpu:
        return torch.ones(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
    if name in PRODUCTS and args[0].dtype == torch.float16:
        if any(isinstance(own, Tensor) and own.dtype != torch.float16 for own in args):
            raise RuntimeError("Input type and weight type should be the same")
        widened = (own.float() if isinstance(own, Tensor) else own for own in args)
        return op(*widened, **kwargs).half()
    return op(*args, **kwargs)


def _allocate(tensor: Tensor) -> None:
    def free(key: int, size: int) -> None:
        with _lock:
            _storages.discard(key)
            STATE.live -= size

    if tensor.is_sparse:
        return
    storage = tensor.untyped_storage()
    with _lock:
        if storage._cdata not in _storages:
            if STATE.live + storage.nbytes() > STATE.limit:
                STATE.counts["out of memory"] += 1
                raise torch.OutOfMemoryError("CUDA out of memory")
            _storages.add(storage._cdata)
            STATE.live += storage.nbytes()
            weakref.finalize(storage, free, storage._cdata, storage.nbytes())


def _count(
    op: Any, name: str, args: Any, tensors: list[Tensor], made: list[Tensor], down: bool
) -> None:
    def size(some: list[Tensor]) -> int:
        return sum(tensor.numel() * tensor.element_size() for tensor in some)

    is_copy = name in ("_to_copy", "copy_")
    up = is_copy and not all(isinstance(tensor, OnGpu) for tensor in tensors)
    STATE.counts["syncs"] += up or down or name in WAITING
    if not (op.is_view or name in NO_KERNEL or name == "_local_scalar_dense" or up or down):
        read = [] if name in ("embedding", "index", "zeros_like") else tensors[name == "copy_" :]
        has_bias = name.startswith("conv") and len(args) > 2 and args[2] is not None
        STATE.counts["launches"] += 2 if has_bias else 1  # cuDNN adds the bias apart
        STATE.counts["bytes"] += size(read) + size(made) * (3 if has_bias else 1)


@contextmanager
def _in_this_thread() -> Iterator[None]:
    torch._C._set_only_lift_cpu_tensors(True)  # so that torch.tensor(x, device=...) is an upload
    with torch._C._AutoDispatchBelowAutograd(), _Mode():  # type: ignore[no-untyped-call]
        yield


def install() -> None:
    STATE.installed = True
    torch._C._ensureCUDADeviceGuardSet()  # one that needs no driver
    answers = {
        **dict.fromkeys(("_lazy_init", "synchronize", "empty_cache", "set_rng_state")),
        **dict.fromkeys(("manual_seed", "manual_seed_all", "get_rng_state")),
        **{"is_available": True, "device_count": 1, "current_device": 0},
        **{"get_device_capability": (9, 0), "get_device_name": "a simulated GPU"},
        **{"is_current_stream_capturing": False},
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    torch.__future__.set_overwrite_module_params_on_conversion(True)  # `.data` can't change class
    torch.nn.RNNBase.flatten_parameters = lambda self: None  # type: ignore[method-assign]
    run = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def run_simulated(self: threading.Thread) -> None:
        with _in_this_thread():
            run(self)

    threading.Thread._bootstrap_inner = run_simulated  # type: ignore[attr-defined]
    _installed.enter_context(_in_this_thread())
    atexit.register(_installed.close)
