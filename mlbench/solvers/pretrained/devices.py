"""Where a network runs and in which precision, and what it leaves in a GPU's memory."""

import gc
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from mlbench.solvers.pretrained.hub import PretrainedError, explaining

_ON_GPU: WeakSet[Any] = WeakSet()
# PyTorch has a class for only one of the ways in which CUDA and Apple's GPU say it.
_LACK_OF_MEMORY = re.compile("out of memory|ALLOC_FAILED")


def usable_device(device: str, remedy: str) -> str:
    """Choose a GPU for "auto" if there is one, and make sure that the device works."""
    import torch

    if device == "auto":
        device = "cpu"
        if torch.cuda.is_available():
            device = "cuda"
        elif torch.backends.mps.is_available():
            device = "mps"
    with explaining(f"Cannot use the device '{device}'", remedy):
        torch.zeros(1, device=device)
    return device


def has_quick_bfloat16(device: str) -> bool:
    """Tell whether a device has instructions for bfloat16. Without them it is the slower type."""
    import torch

    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    # The second is false if the user has barred PyTorch's kernels from those instructions.
    has_instructions = torch.cpu._is_avx512_bf16_supported()
    return bool(has_instructions and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def place(module: Any, device: str) -> None:
    """Move a network from the processor to its device, where it stays until `release_gpu`."""
    if device != "cpu" and module not in _ON_GPU:
        try:
            module.to(device)
        except BaseException:
            module.to("cpu")  # it may have moved in part
            raise
        _ON_GPU.add(module)


def release_gpu() -> None:
    """Give other processes all the GPU memory that our networks hold, or that PyTorch kept."""
    torch = sys.modules.get("torch")
    if torch is None or not (torch.cuda.is_initialized() or torch.backends.mps.is_available()):
        return
    gc.collect()
    while _ON_GPU:
        _ON_GPU.pop().to("cpu")
    (torch.cuda if torch.cuda.is_initialized() else torch.mps).empty_cache()


@contextmanager
def explaining_full_gpu() -> Iterator[None]:
    """Give one message if the GPU runs out of memory within the block or the decorated function."""
    try:
        yield
    except RuntimeError as error:
        if not _LACK_OF_MEMORY.search(str(error)):
            raise
        raise PretrainedError(
            "The GPU ran out of memory. Stop whatever else uses it, choose a smaller encoder, or "
            "give fine-tune a smaller batch_size. To do without it, set CUDA_VISIBLE_DEVICES to -1."
        ) from None
