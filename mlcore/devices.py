"""Where torch runs, and in what precision."""

import ctypes
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def best() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def reuse_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, which costs a fifth of a training step in page faults."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)


def quickest_type(device: torch.device) -> torch.dtype:
    """16 bits where the hardware has them: emulated, they are slower than 32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    kind = quickest_type(device)
    return torch.autocast(device.type, enabled=False) if kind == torch.float32 else torch.autocast(device.type, kind)
