"""Which part of a frame SAM looks at when the tracer has zoomed in."""

import math

from mlcore.masks import Box
from mlcore.sam.mending import common

SMALLEST_SIDE = 64
_SIDES_PER_DOUBLING = 3
_STEPS_PER_SIDE = 8


def tile(crop: Box, visible: Box) -> Box:
    """A box within `crop` that covers what is visible of it: a square, or all of it if that is hardly larger.

    Sides and places come from a coarse scale, so that a small pan or zoom reuses a tile and its embedding.
    """
    seen = common(crop, visible)
    if not seen:
        return crop
    # The spare step lets the square move to its nearest place and still cover what is seen.
    needed = _longest(seen) / (1 - 1 / _STEPS_PER_SIDE) + 2
    level = max(0, math.ceil(math.log2(needed / SMALLEST_SIDE) * _SIDES_PER_DOUBLING))
    side = math.ceil(SMALLEST_SIDE * 2 ** (level / _SIDES_PER_DOUBLING))
    if side > 0.75 * _longest(crop):
        return crop
    left, right = _span(side, seen[0::2], crop[0::2])
    top, bottom = _span(side, seen[1::2], crop[1::2])
    return left, top, right, bottom


def _span(side: int, seen: tuple[int, ...], limits: tuple[int, ...]) -> tuple[int, int]:
    step = side // _STEPS_PER_SIDE
    start = round((sum(seen) - side) / 2 / step) * step
    start = max(limits[0], min(start, limits[1] - side))
    return start, min(start + side, limits[1])


def _longest(box: Box) -> int:
    return max(box[2] - box[0], box[3] - box[1])
