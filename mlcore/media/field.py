"""Finding the scope's field: the convex, symmetrical view that a recorder sets in a flat border.

When in doubt this keeps more. A person confirms the result and can blank more; lost tissue would go unnoticed.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore.masks import Mask, Picture
from mlcore.media.base import fitted
from mlcore.media.blanking import Outline

_WORKING_SIDE = 480
_BRIGHTEST_DARK_BORDER = 64
_LEAST_NOISE, _MOST_NOISE = 4, 20
_LEAST_BORDER_SHARE = 0.08
_LEAST_FIELD_SHARE = 0.04
_LEAST_SPAN_IN_A_STILL = 0.65
# As a share of the shorter side: wider than a stroke of text, narrower than anything worth tracing beside a field.
_TEXT_WIDTH = 0.03
_MARGIN = 0.006
_LEAST_SHARED_AREA = 0.97

Region = NDArray[np.uint8]
"""1 inside and 0 outside, at the working size."""


def working_copy(picture: Picture) -> Picture:
    """Shrunk without averaging, which would melt lines of text into solid blocks."""
    size = fitted(picture.shape[1], picture.shape[0], _WORKING_SIDE)
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)


def find_field(samples: Sequence[Picture], width: int, height: int, *, moving: bool) -> Outline | None:
    """The field in full-size pixels, from working copies of one recording's pictures; None if there is no border."""
    border, noise, share = _border(samples)
    if share < _LEAST_BORDER_SHARE:
        return None
    # A median over time would lose corners that are mostly dark; any one frame might be a title or colour bars.
    lit = np.sum([_unlike(sample, border, noise) for sample in samples], axis=0) > len(samples) // 5
    side = max(3, round(min(lit.shape) * _TEXT_WIDTH)) | 1
    solid = cv2.morphologyEx(
        lit.view(np.uint8), cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_RECT, (side, side))
    )
    count, parts, statistics, _ = cv2.connectedComponentsWithStats(solid, connectivity=4)
    if count < 2:
        return None
    areas = statistics[1:, cv2.CC_STAT_AREA]
    largest = (parts == 1 + areas.argmax()).view(np.uint8)
    field = _completed(largest)
    is_clear = areas.max() > 0.9 * np.count_nonzero(field) and areas.max() > 0.75 * areas.sum()
    # In one picture, a small round thing on black may be a stone, with others beside it.
    is_clear &= moving or min(cv2.boundingRect(field)[2:]) > _LEAST_SPAN_IN_A_STILL * min(field.shape)
    # Without colour and a dark border this may be a radiograph or a photograph on a plain ground.
    is_endoscopy = border.max() <= _BRIGHTEST_DARK_BORDER and any(_has_colour(sample, largest) for sample in samples)
    if not is_endoscopy and not (moving and is_clear):
        return None
    if not is_clear:
        field = _completed(np.asarray(solid, np.uint8))
    corners_inside = field[[0, 0, -1, -1], [0, -1, 0, -1]].sum()
    if field.mean() < _LEAST_FIELD_SHARE or (corners_inside > 2) or field.mean() > 0.995:
        return None
    return _outline(field, width, height)


def is_same_field(first: Outline, second: Outline) -> bool:
    one, other = (cv2.convexHull(np.array(outline, np.float32)) for outline in (first, second))
    # A shift by a fraction of a pixel keeps OpenCV away from edges that coincide, which it can get wrong.
    shared, _ = cv2.intersectConvexConvex(one, other + np.float32(0.25))
    return shared > _LEAST_SHARED_AREA * max(cv2.contourArea(one), cv2.contourArea(other))


def _border(samples: Sequence[Picture]) -> tuple[NDArray[np.int64], int, float]:
    """The commonest colour round the edge, how far it strays, and the share of the edge that has it."""
    edge = np.concatenate([line for sample in samples for line in (sample[0], sample[-1], sample[:, 0], sample[:, -1])])
    bins = (edge // 8).astype(np.int32) @ np.array([1024, 32, 1])
    colour = np.median(edge[bins == np.bincount(bins).argmax()], axis=0).astype(np.int64)
    strays = np.abs(edge - colour).max(axis=1)
    # Analogue capture gives an uneven border. Only where it runs all round can that be told from dark tissue.
    unevenness = int(np.quantile(strays, 0.95)) + 2
    noise = max(unevenness, _LEAST_NOISE) if unevenness <= _MOST_NOISE else _LEAST_NOISE
    return colour, noise, float(np.mean(strays <= noise))


def _unlike(picture: Picture, colour: NDArray[np.int64], noise: int) -> Mask:
    return cv2.inRange(picture, colour - noise, colour + noise) == 0


def _has_colour(picture: Picture, region: Region) -> bool:
    red, green, blue = cv2.split(picture)
    tinted = cv2.max(cv2.absdiff(red, green), cv2.absdiff(green, blue)) > 2
    return bool(np.count_nonzero(tinted & region) > 0.1 * np.count_nonzero(region))


def _hull(region: Region) -> NDArray[np.int32]:
    contours, _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.convexHull(np.concatenate(contours)), np.int32)[:, 0]


def _completed(region: Region) -> Region:
    """The convex hull of a region and its mirror images: a dark part of the field looks like border."""
    points = _hull(region)
    mirrored = points.min(axis=0) + points.max(axis=0) - points
    points = np.concatenate(
        [np.column_stack([x[:, 0], y[:, 1]]) for x in (points, mirrored) for y in (points, mirrored)]
    )
    return np.asarray(cv2.fillConvexPoly(np.zeros_like(region), cv2.convexHull(points), (1,)), np.uint8)


def _outline(field: Region, width: int, height: int) -> Outline:
    # Removing text also flattened the field's curves a little, and its edge is soft.
    reach = 2 * max(1, round(min(field.shape) * _MARGIN)) + 1
    points = _hull(np.asarray(cv2.dilate(field, np.ones((reach, reach), np.uint8)), np.uint8))
    corners = cv2.approxPolyDP(points, 0.7, closed=True)[:, 0]
    scale = (np.array([width, height]) - 1) / np.maximum(np.array(field.shape[::-1]) - 1, 1)
    return tuple((int(x), int(y)) for x, y in np.rint(corners * scale))
