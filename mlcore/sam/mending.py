"""From SAM's coarse logits to a frame's mask that obeys every click and keeps what was already drawn."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore.masks import Box, Mask
from mlcore.sam.placement import Placement, Scores

_SQUARE = np.ones((3, 3), np.uint8)
_SURE = 1.0
"""A logit of this size, either way, counts as SAM being sure."""
_OLD_LOGIT = 6.0
"""How sure the existing shape counts as, where a mend fades into it."""
_REACH = 8
"""How many cells a mend may follow a thin disagreement beyond the patch that was clicked."""
_BEND = 1.5
"""The radius, in cells, of what a point decides where SAM disobeys it."""


class Point(NamedTuple):
    x: float
    y: float
    include: bool


def common(first: Box, second: Box) -> Box | None:
    left, top, right, bottom = *map(max, first[:2], second[:2]), *map(min, first[2:], second[2:])
    return (left, top, right, bottom) if left < right and top < bottom else None


def redraw(before: Mask, logits: Scores, placement: Placement, points: Sequence[Point], within: Box | None) -> Mask:
    """`before` with all that lies in the crop, or in a box `within` it, replaced by SAM's mask."""
    logits = _tidy(logits, placement, points)
    after = before.copy(order="F")
    within = within or placement.crop
    after[_slices(within)] = False
    if window := _window(logits > 0, placement, within):
        after[_slices(window)] = placement.enlarge_window(logits, window) > 0
    return _pinned(after, points)


def mend(
    before: Mask, prior: Scores, candidates: Sequence[Scores], placement: Placement, points: Sequence[Point]
) -> Mask:
    """`before` changed only in the patches of disagreement with SAM that hold the newest or a contradicted point.

    An include point can only add, and an exclude point can only take away.
    """
    logits = _tidy(_loyal(candidates, prior, placement, points[-1]), placement, points)
    pending = [point for point in points[:-1] if before[int(point.y), int(point.x)] != point.include] + [points[-1]]
    after = before.copy(order="F")
    for include in {point.include for point in pending}:
        wanted = logits if include else -logits
        lacking = prior < 1 if include else prior > 0
        cells = _cells([point for point in pending if point.include == include], placement, len(logits))
        patches = _patches((wanted > 0) & lacking, cells)
        # SAM's say fades out round the patch, so that its edge meets the old one without a step.
        say = cv2.blur(cv2.dilate(patches, _SQUARE, iterations=2).astype(np.float32), (3, 3))
        field = np.where(say > 0, say * wanted - (1 - say) * _OLD_LOGIT, np.minimum(wanted, 0) - _OLD_LOGIT)
        if window := _window(field > 0, placement, placement.crop):
            np.copyto(after[_slices(window)], include, where=placement.enlarge_window(field, window) > 0)
    return _pinned(after, points)


def _loyal(candidates: Sequence[Scores], prior: Scores, placement: Placement, newest: Point) -> Scores:
    """SAM's first choice, unless it abandons the shape while a later one obeys the point and stays close to it."""
    [(x, y)] = _cells([newest], placement, len(prior))
    usable = [candidates[0], *(each for each in candidates[1:] if (each[y, x] > 0) == newest.include)]
    drawn = prior > 0.5
    # A point far from a small shape, such as one facet of a stone, asks for a large change.
    reach = int(np.sqrt(np.count_nonzero(drawn)) / 2) + 1
    if not drawn[max(0, y - reach) : y + reach + 1, max(0, x - reach) : x + reach + 1].any():
        return candidates[0]
    likeness = [np.count_nonzero((each > 0) & drawn) / (np.count_nonzero((each > 0) | drawn) or 1) for each in usable]
    return next(each for each, like in zip(usable, likeness, strict=True) if like >= 0.7 * max(likeness))


def _patches(wrong: NDArray[np.bool_], cells: list[tuple[int, int]]) -> NDArray[np.uint8]:
    """The patches of `wrong` at these cells. Two outlines always differ by slivers, which must not join patches."""
    thick: NDArray = cv2.morphologyEx(wrong.view(np.uint8), cv2.MORPH_OPEN, _SQUARE)
    near = np.zeros_like(thick)
    for x, y in cells:
        cv2.circle(near, (x, y), 2, 1, -1)
    count, labels = _components(thick | near, 4)
    chosen = np.zeros(count, np.uint8)
    chosen[[labels[y, x] for x, y in cells]] = 1
    patches = chosen.take(labels)
    for _ in range(_REACH):
        patches[(cv2.dilate(patches, _SQUARE) > 0) & wrong] = 1
    return patches


def _tidy(logits: Scores, placement: Placement, points: Sequence[Point]) -> Scores:
    """Logits without the upscaler's chequering, bent to obey each point, and rid of specks that SAM is unsure of."""
    logits = logits.copy()
    # Blurring would wipe out a shape of a few cells.
    if np.count_nonzero(logits > 0) > 100:
        cv2.GaussianBlur(logits, (3, 3), 0.6, dst=logits)
    cells = _cells(points, placement, len(logits))
    steps = np.arange(len(logits), dtype=np.float32)
    for (x, y), point in zip(cells, points, strict=True):
        sign = 1 if point.include else -1
        if (shortfall := _SURE - sign * logits[y, x]) > 0:
            down, across = (np.exp(-((steps - centre) ** 2) / (2 * _BEND**2)) for centre in (y, x))
            logits += sign * shortfall * down[:, None] * across
    for sign in (1, -1):
        signed = sign * logits
        count, labels = _components((signed > 0).view(np.uint8), 8)
        if count > 2:
            is_speck = np.ones(count, bool)
            is_speck[0] = is_speck[labels[signed >= min(_SURE, signed.max())]] = False
            np.negative(logits, out=logits, where=is_speck.take(labels))
    return logits


def _components(cells: NDArray[np.uint8], connectivity: int) -> tuple[int, NDArray]:
    return cv2.connectedComponents(cells, connectivity=connectivity)


def _cells(points: Sequence[Point], placement: Placement, side: int) -> list[tuple[int, int]]:
    places = placement.points(np.reshape([point[:2] for point in points], (-1, 2))) * side / placement.variant.size
    return [(min(int(x), side - 1), min(int(y), side - 1)) for x, y in places]


def _window(cells: NDArray[np.bool_], placement: Placement, within: Box) -> Box | None:
    """The pixels that these cells can reach when enlarged."""
    left, top, across, down = cv2.boundingRect(cells.view(np.uint8))
    reach = (left - 1, top - 1, left + across + 1, top + down + 1)
    return common(placement.window(reach, len(cells)), within) if across else None


def _pinned(mask: Mask, points: Sequence[Point]) -> Mask:
    """Opposite points may share a cell, but each still decides its own pixel."""
    for point in points:
        mask[int(point.y), int(point.x)] = point.include
    return mask


def _slices(box: Box) -> tuple[slice, slice]:
    return slice(box[1], box[3]), slice(box[0], box[2])
