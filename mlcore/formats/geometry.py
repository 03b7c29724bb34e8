"""Turns what annotation files state into masks.

A `Drawing` takes a frame's height and width and gives stored counts. It waits for the size because some formats state
none, and so that nothing is allocated for a size that the picture does not have.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.formats.limits import MOST_OUTLINE_PIXELS

Drawing = Callable[[int, int], str]
Points = NDArray[np.float64]
"""(n, 2): x and y in pixels, where (0, 0) is the top left corner of the first pixel."""


def points(values: Any) -> Points:
    """From pairs, or from a flat list of x, y, x, y."""
    return np.asarray(values, np.float64).reshape(-1, 2)


def ellipse(x: float, y: float, across: float, down: float, degrees: float = 0, about: Any = None) -> Points:
    """Radii `across` and `down`, turned clockwise about the centre or about another point."""
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    rim = x + across * np.cos(angles) + 1j * (y + down * np.sin(angles))
    pivot = complex(*(about or (x, y)))
    turned = pivot + (rim - pivot) * np.exp(1j * np.radians(degrees))
    return np.column_stack([turned.real, turned.imag])


def check_polygon(corners: Points, height: int, width: int) -> None:
    """Drawing takes memory in proportion to the outline's length, inside the picture or not."""
    if len(corners) < 3:
        raise Refusal("it has fewer than three points")
    if not (np.abs(corners - (width / 2, height / 2)) <= (2 * width, 2 * height)).all():
        raise Refusal("it reaches far outside the picture")
    if np.abs(corners - np.roll(corners, 1, axis=0)).max(axis=1).sum() > MOST_OUTLINE_PIXELS:
        raise Refusal(f"its outline is longer than {MOST_OUTLINE_PIXELS:,} pixels")


def fill(parts: Sequence[Points], height: int, width: int) -> str:
    """The pixels whose centres lie in any of the polygons."""
    filled = []
    for part in parts:
        check_polygon(part, height, width)
        filled.append(coco.frPyObjects([part.ravel().tolist()], height, width)[0]["counts"].decode("ascii"))
    return masks.union(filled, height, width)


def alternating(runs: Any, total: int) -> masks.Mask:
    """A flat mask from run lengths that start with background."""
    lengths = np.asarray(runs, np.int64)
    if lengths.ndim != 1 or not ((lengths >= 0) & (lengths <= total)).all() or lengths.sum() != total:
        raise Refusal(f"its run lengths do not add up to its {total:,} pixels")
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)


def paste(patch: masks.Mask, left: int, top: int, height: int, width: int) -> str:
    """A mask that is stated for a box only. What hangs over the picture's edge is cut off."""
    mask = np.zeros((height, width), bool, order="F")
    inside = patch[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
    mask[max(top, 0) :, max(left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return masks.encode(mask)


def ready(counts: str) -> Drawing:
    """For a mask that its reader has already encoded, at the size that its sheet states."""
    return lambda height, width: counts


def not_an_outline(kind: str) -> Drawing:
    def refuse(height: int, width: int) -> str:
        raise Refusal(f"it is {kind}, not an outline")

    return refuse
