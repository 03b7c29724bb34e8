"""The KUB paper's patches: one centred on each stone, and as many at random that hold none."""

import zlib

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore import masks
from mlcore.examples import TracedFrame
from mlcore.radiographs.spots import Point

SIDE = 100
"""On a film of at most the usual size."""
_TRIES = 200


def stones(frame: TracedFrame) -> masks.Mask:
    """All of the frame's labels as one mask."""
    size = frame.shot.height, frame.shot.width
    return np.ascontiguousarray(masks.decode(masks.union(list(frame.masks.values()), *size), *size))


def centres(traced: masks.Mask, side: int) -> tuple[list[Point], list[Point]]:
    """With a stone, in the order of the connected regions, and without. A film with no stone gives one patch.

    The tracing seeds the draw, so that every model meets the same patches.
    """
    count, regions, boxes, middles = cv2.connectedComponentsWithStats(np.ascontiguousarray(traced).view(np.uint8))
    positives = []
    for number in range(1, count):
        left, top, across, down, _ = boxes[number]
        inside = np.add(np.argwhere(regions[top : top + down, left : left + across] == number)[:, ::-1], (left, top))
        x, y = inside[np.square(inside - middles[number]).sum(1).argmin()].tolist()
        positives.append((x, y))
    half, size = side // 2, np.array(traced.shape[::-1])
    margin, random = np.minimum(half, (size - 1) // 2), np.random.default_rng(zlib.crc32(boxes.tobytes()))
    negatives = [
        (x, y)
        for x, y in random.integers(margin, size - margin, (_TRIES, 2)).tolist()
        if not traced[max(0, y - half) : y + half, max(0, x - half) : x + half].any()
    ]
    return positives, negatives[: max(1, len(positives))]


def cut(picture: NDArray[np.uint8], centre: Point, side: int) -> NDArray[np.uint8]:
    """Black beyond the picture."""
    shift = np.array([[1, 0, side // 2 - centre[0]], [0, 1, side // 2 - centre[1]]], float)
    return np.asarray(cv2.warpAffine(picture, shift, (side, side), flags=cv2.INTER_NEAREST), np.uint8)
