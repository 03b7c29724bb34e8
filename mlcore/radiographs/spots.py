"""From a heat map to separate candidates, and the trivial way to make such a map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore.examples import Shot
from mlcore.radiographs.settings import USUAL_SIDE
from mlcore.sam import variants
from mlcore.sam.placement import Placement, Scores

Point = tuple[int, int]
"""A pixel's column and row."""

SUSPECTED, LIKELY = 0.1, 0.5
"""The chances from which a candidate is listed, and from which it is pre-filled."""
MOST_SPOTS = 40
RIM = 0.5
"""A candidate's outline lies where the heat falls to this share of its peak."""
_DIP = 0.7
"""Two peaks are two candidates if the heat between them falls below this share of the lower."""
_FAINTEST = 0.005
_MIDDLE = 8
"""How far from a patch's centre a heat map is read to score it, on a film of at most the usual size."""
ANY_LABEL = 0


class Spot(NamedTuple):
    """A candidate, at its peak in the frame's pixels."""

    x: int
    y: int
    chance: float
    label: int
    peak: Point
    """On the heat map."""


@dataclass(frozen=True, eq=False)
class Reading:
    """What a model makes of one film."""

    spots: Sequence[Spot]
    """The strongest first."""
    heat: Scores
    """From 0 to 1, over the square of `padded`."""
    patches: Sequence[float] = ()
    """For each centre that was asked about, the chance that the patch round it is centred on a stone."""


def padded(shot: Shot, side: int) -> Placement:
    """The film at the top left of a square, in its own shape, as the original SAM has it."""
    return Placement(replace(variants.variant("sam-vit-b"), size=side), shot.crop)


def usual_side(shot: Shot) -> int:
    return min(max(shot.width, shot.height), USUAL_SIDE)


def cell(shot: Shot, side: int, point: Point) -> Point:
    """Where a pixel of the frame lies on the square."""
    x, y = padded(shot, side).points(np.add(point, 0.5)).astype(int).clip(0, side - 1).tolist()
    return x, y


def pixel(shot: Shot, side: int, point: Point) -> Point:
    """The frame's pixel at the middle of a cell of the square."""
    left, top, right, bottom = shot.crop
    scale = max(right - left, bottom - top) / side
    return min(int(left + (point[0] + 0.5) * scale), right - 1), min(int(top + (point[1] + 0.5) * scale), bottom - 1)


def field(shot: Shot, square: Scores) -> Scores:
    """The square without its padding."""
    left, top, right, bottom = shot.crop
    scale = len(square) / max(right - left, bottom - top)
    return square[: max(1, round((bottom - top) * scale)), : max(1, round((right - left) * scale))]


def peaks(heat: Scores, most: int) -> list[Point]:
    """The hottest first, without those that are only the shoulder of a hotter one."""
    is_peak = (heat == cv2.dilate(heat, np.ones((3, 3), np.uint8))) & (heat > _FAINTEST)
    rows, columns = np.nonzero(is_peak)
    seen, found = np.zeros(heat.shape, bool), list[Point]()
    for place in np.argsort(-heat[rows, columns], kind="stable"):
        x, y = int(columns[place]), int(rows[place])
        if not seen[y, x]:
            window, inside = region(heat, (x, y), _DIP)
            if not seen[window][inside].any():
                found.append((x, y))
            if len(found) == most:
                break
            seen[window] |= inside
    return found


def region(heat: Scores, peak: Point, share: float) -> tuple[tuple[slice, slice], NDArray[np.bool_]]:
    """The cells round a peak that have at least this share of its heat: their window, and which they are."""
    filled = np.zeros((heat.shape[0] + 2, heat.shape[1] + 2), np.uint8)
    fall = (1 - share) * float(heat[peak[::-1]])
    flags = 8 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY
    left, top, across, down = cv2.floodFill(heat, filled, peak, (0,), (fall,), (1,), flags)[3]
    window = np.s_[top : top + down, left : left + across]
    return window, filled[1:-1, 1:-1][window] > 0


def read(shot: Shot, layers: Mapping[int, Scores], centres: Sequence[Point] = ()) -> Reading:
    """From each label's heat map over the square."""
    hottest = np.max(list(layers.values()), axis=0)
    heat, side = np.zeros_like(hottest), len(hottest)
    field(shot, heat)[:] = field(shot, hottest)
    spots = []
    for x, y in peaks(heat, MOST_SPOTS):
        label = max(layers, key=lambda label: layers[label][y, x])
        spots.append(Spot(*pixel(shot, side, (x, y)), float(heat[y, x]), label, (x, y)))
    reach = round(_MIDDLE * side / usual_side(shot))
    middles = [cell(shot, side, centre) for centre in centres]
    patches = [
        float(heat[max(0, y - reach) : y + reach + 1, max(0, x - reach) : x + reach + 1].max()) for x, y in middles
    ]
    return Reading(spots, heat, patches)


def brightness(grey: Scores) -> Scores:
    """How much brighter each place is than all round it, from 0 to 1. Long bones and edges score little."""
    smooth = cv2.GaussianBlur(grey, (0, 0), 1)
    lines = [cv2.morphologyEx(smooth, cv2.MORPH_OPEN, np.ones(shape, np.uint8)) for shape in ((1, 31), (31, 1))]
    return np.asarray(cv2.GaussianBlur(smooth - np.maximum(*lines), (0, 0), 1).clip(0, 1), np.float32)


def bright_spots(shot: Shot, centres: Sequence[Point] = ()) -> Reading:
    """The baseline, which learns nothing: any small bright spot is a stone."""
    side = usual_side(shot)
    return read(shot, {ANY_LABEL: brightness(padded(shot, side).shrink(shot.grey(), side))}, centres)
