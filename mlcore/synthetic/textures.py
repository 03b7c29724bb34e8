"""Random patterns and lighting on a square canvas. A pattern depends on its generator, and not on the canvas's size."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mlcore.masks import Mask

Field = NDArray[Any]
"""Floats: one value a pixel, (side, side), or a colour, (side, side, 3)."""
Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Layer:
    """A lit surface, and the labelled things on it from back to front."""

    colour: Field
    shapes: list[tuple[str, Mask]]


def noise(random: Generator, side: int, cells: int, octaves: int = 1) -> Field:
    """Smooth noise of about unit spread, `cells` bumps across, with finer octaves added."""
    total: Field = np.zeros((cells, cells), np.float32)
    for octave in range(octaves):
        count = cells << octave
        coarser: Field = cv2.resize(total, (count, count), interpolation=cv2.INTER_CUBIC)
        total = coarser + random.standard_normal((count, count), np.float32) * 0.55**octave
    return cv2.resize(total, (side, side), interpolation=cv2.INTER_CUBIC)


def cells(random: Generator, side: int, across: int) -> tuple[Field, Field]:
    """Packed cells: the distance to each cell's centre in cell widths, and the height of a tilted facet on each."""
    seeds = np.ones((side, side), np.uint8)
    rows, columns = (random.random((2, across**2)) * side).astype(int)
    seeds[rows, columns] = 0
    distance, owner = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    table = np.zeros((4, across**2 + 1), np.float32)
    table[:, owner[rows, columns].astype(int)] = [columns, rows, *random.standard_normal((2, across**2))]
    axis = np.arange(side, dtype=np.float32)
    facets = (axis - table[0][owner]) * table[2][owner] + (axis[:, None] - table[1][owner]) * table[3][owner]
    return distance * (across / side), facets * (across / side)


def blob(random: Generator, side: int, centre: NDArray[np.float64], radius: float, roughness: float) -> Field:
    """Distance from the centre of an uneven oval, 1 at its outline. Centre and radius are shares of the side."""
    axis = (np.arange(side, dtype=np.float32) + 0.5) / side
    x, y = axis - float(centre[0]), axis[:, None] - float(centre[1])
    turn, stretch = random.uniform(0, np.pi), random.uniform(1.02, 1.22)
    cosine, sine = float(np.cos(turn)), float(np.sin(turn))
    distance = np.hypot((x * cosine + y * sine) / stretch, (y * cosine - x * sine) * stretch) / radius
    return distance * np.exp(roughness * noise(random, side, min(round(1.1 / radius), 48), 2))


def blur(field: Field, share: float) -> Field:
    """Blur by a share of the side."""
    width = 2 * round(2 * share * len(field)) + 1
    return cv2.blur(cv2.blur(field, (width, width)), (width, width))


def mix(under: Field | Colour, over: Field | Colour, share: Field) -> Field:
    start, end = (np.moveaxis(np.asarray(colour, np.float32), -1, 0) for colour in (under, over))
    share = np.clip(share, 0, 1)
    # Channel by channel, because NumPy is slow to broadcast over an axis of three.
    return np.dstack([first + (last - first) * share for first, last in zip(start, end, strict=True)])


def light(colour: Field, height: Field, gloss: float) -> Field:
    """Light a relief, given in shares of the side, from a lamp beside the lens. Wet slopes that face it glint."""
    side = len(height)
    slope_x, slope_y = (cv2.Sobel(height, cv2.CV_32F, *order, scale=side / 8) for order in ((1, 0), (0, 1)))
    facing = np.clip((0.94 + 0.2 * slope_x + 0.27 * slope_y) / np.sqrt(1 + slope_x**2 + slope_y**2), 0, 1)
    glint = np.clip((facing - 0.9955) * 290, 0, 1) ** 4 * gloss
    # Red light travels furthest through tissue, so shadows are warm and not grey.
    return mix(colour * mix((0.36, 0.2, 0.17), (1.05, 1.05, 1.05), facing), (300, 300, 290), glint)
