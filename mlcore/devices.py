"""Where torch runs, and in what precision."""

import ctypes
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

import joblib
import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
Result = TypeVar("Result")

# torch counts the host's cores even where a container may use only a few, and its threads then stall each other.
torch.set_num_threads(min(torch.get_num_threads(), joblib.cpu_count()))


def best() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def side_by_side(first: Callable[[], Result], second: Callable[[], Result]) -> list[Result]:
    """Each on half of torch's threads. On one small picture, that is quicker than each on all of them in turn."""
    futures = [half.submit(work) for half, work in zip(_halves(), (first, second), strict=True)]
    return [future.result() for future in futures]


@lru_cache
def _halves() -> list[ThreadPoolExecutor]:
    halves, whole = [ThreadPoolExecutor(1) for _ in range(2)], torch.get_num_threads()
    for half in halves:
        half.submit(lambda: torch.set_num_threads(max(1, torch.get_num_threads() // 2))).result()
        # The number is each thread's own, but a new thread starts with whichever was set last.
        torch.set_num_threads(whole)
    return halves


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
