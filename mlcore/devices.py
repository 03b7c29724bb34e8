"""Where torch runs, and in what precision."""

import torch


def best() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def quickest_type(device: torch.device) -> torch.dtype:
    """16 bits where the hardware has them: emulated, they are slower than 32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    kind = quickest_type(device)
    return torch.autocast(device.type, enabled=False) if kind == torch.float32 else torch.autocast(device.type, kind)
