"""A tracer who knows the true mask, for tuning a decoder and for counting the clicks that one needs."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore.masks import Mask
from mlcore.sam.mending import Point

GOOD_IOU = 0.9
MOST_CLICKS = 20
FAILED = MOST_CLICKS + 1

Answer = Callable[[Sequence[Point], Mask | None], Mask]
"""From all the clicks so far and the shape as it stands to the next shape."""


def iou(first: Mask, second: Mask) -> float:
    either = np.count_nonzero(first | second)
    return np.count_nonzero(first & second) / either if either else 1.0


def next_click(truth: Mask, mask: Mask, random: np.random.Generator | None = None, care: float = 0.5) -> Point:
    """The point deepest inside an error. With `random`, any point that is at least `care` times as deep."""
    # Masks lie column by column, and OpenCV would copy them to turn them round.
    wrong = (truth ^ mask).T
    top, left, down, across = cv2.boundingRect(np.ascontiguousarray(wrong).view(np.uint8))
    window = np.s_[left : left + max(across, 1), top : top + max(down, 1)]
    wrong, inside = wrong[window], truth.T[window]
    depths = _depths(wrong & inside) + _depths(wrong & ~inside)
    place = depths.argmax() if random is None else random.choice(np.flatnonzero(depths >= care * depths.max()))
    x, y = divmod(int(place), depths.shape[1])
    return Point(left + x + 0.5, top + y + 0.5, bool(inside[x, y]))


def trace(
    answer: Answer, truth: Mask, start: Mask | None = None, random: np.random.Generator | None = None
) -> Iterator[float]:
    """The IoU before any click and after each one."""
    points: list[Point] = []
    mask = start
    for _ in range(MOST_CLICKS):
        drawn = np.zeros_like(truth) if mask is None else mask
        yield iou(drawn, truth)
        points.append(next_click(truth, drawn, random))
        mask = answer(points, mask)
    assert mask is not None
    yield iou(mask, truth)


def clicks_needed(ious: Iterator[float]) -> int:
    """How many clicks of a `trace` make the shape good, or FAILED."""
    return next((clicks for clicks, value in enumerate(ious) if value >= GOOD_IOU), FAILED)


def _depths(error: Mask) -> NDArray:
    return cv2.distanceTransform(np.pad(error, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
