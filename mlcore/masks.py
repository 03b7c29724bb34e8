"""Masks and their stored form.

A mask is a bool array (height, width) in upright, full-frame pixels. It is stored as the `counts` string of COCO's
compressed run-length encoding; the size belongs to the frame.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco

from mlcore.errors import Refusal

Mask = NDArray[np.bool_]
Picture = NDArray[np.uint8]
"""RGB, (height, width, 3)."""
Box = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels; right and bottom are exclusive."""

_MOST_CHARACTERS_PER_RUN = 6


def encode(mask: Mask) -> str:
    # NumPy finds the runs several times faster than pycocotools' loop over pixels.
    pixels = np.asarray(mask, bool).ravel("F")
    starts = np.flatnonzero(pixels[1:] != pixels[:-1]) + 1
    runs = np.diff(starts, prepend=[0, 0] if pixels[0] else 0, append=pixels.size)
    counts: bytes = coco.frPyObjects({"size": mask.shape, "counts": runs.tolist()}, *mask.shape)["counts"]
    return counts.decode("ascii")


def decode(counts: str, height: int, width: int) -> Mask:
    """Counts that do not cover the frame exactly are refused."""
    runs = _runs(counts, height, width)
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T


def area(counts: str, height: int, width: int) -> int:
    return int(coco.area(_rle(counts, height, width)))


def bounds(counts: str, height: int, width: int) -> Box:
    left, top, across, down = (int(value) for value in coco.toBbox(_rle(counts, height, width)))
    return left, top, left + across, top + down


def union(many: Sequence[str], height: int, width: int) -> str:
    if not many:
        return coco.frPyObjects({"size": [height, width], "counts": [height * width]}, height, width)["counts"].decode()
    counts: bytes = coco.merge([_rle(counts, height, width) for counts in many])["counts"]
    return counts.decode("ascii")


def overlap(first: Sequence[str], second: Sequence[str], height: int, width: int) -> tuple[int, int, int]:
    """The pixels in the union of `first`, in that of `second`, and in both, without decoding."""
    one, other, either = (
        area(union(many, height, width), height, width) for many in (first, second, [*first, *second])
    )
    return one, other, one + other - either


def dice(first: int, second: int, both: int) -> float:
    """Dice from the three counts that `overlap` gives. Two empty masks agree fully."""
    return 2 * both / (first + second) if first + second else 1.0


def flatten(layers: Iterable[tuple[int, int, Mask]], height: int, width: int) -> NDArray[np.uint8]:
    """Paint (label order, label index, mask) layers into one index map: a higher order covers a lower one."""
    indices = np.zeros((height, width), np.uint8)
    for _, index, mask in sorted(layers, key=lambda layer: layer[:2]):
        indices[mask] = index
    return indices


def check(counts: str, height: int, width: int) -> None:
    """Refuse counts from outside unless `encode` could have given them: pycocotools trusts what it is given."""
    if not _runs(counts, height, width)[1:].all():
        raise Refusal("The mask has a run of no pixels. Only its first run may be empty.")


def _runs(counts: str, height: int, width: int) -> NDArray[np.int64]:
    malformed = Refusal(f"The mask is not COCO run-length encoding for a frame of {width} x {height} pixels.")
    if not counts or not counts.isascii():
        raise malformed
    digits = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - 48
    is_last = (digits & 0x20) == 0
    if digits.min() < 0 or digits.max() > 63 or not is_last[-1]:
        raise malformed
    ends = np.flatnonzero(is_last)
    starts = np.concatenate([[0], ends[:-1] + 1])
    lengths = ends - starts + 1
    if lengths.max() > _MOST_CHARACTERS_PER_RUN:
        raise malformed
    places = np.arange(len(digits)) - np.repeat(starts, lengths)
    runs = np.add.reduceat((digits & 0x1F) << (5 * places), starts)
    runs -= ((digits[ends] >> 4) & 1) << (5 * lengths)
    # From the fourth on, each run is stored as its difference from the run two places before.
    runs[1::2] = np.cumsum(runs[1::2])
    runs[2::2] = np.cumsum(runs[2::2])
    if runs.min() < 0 or runs.max() > height * width or runs.sum() != height * width:
        raise malformed
    return runs


def _rle(counts: str, height: int, width: int) -> dict[str, object]:
    return {"size": [height, width], "counts": counts.encode("ascii")}
