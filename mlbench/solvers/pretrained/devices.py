"""Where a network runs, and in which precision."""

from mlbench.solvers.pretrained.hub import explaining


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
