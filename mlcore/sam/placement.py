"""The one owner of the conversion between a frame's pixels and a model's square."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mlcore.masks import Box, Picture
from mlcore.sam.variants import Variant

Scores = NDArray[np.float32]
MEAN_COLOUR = (123.675, 116.28, 103.53)
COLOUR_SPREAD = (58.395, 57.12, 57.375)
_SAMPLES = 4
"""Samples along each side of a cell: averaging whole multiples is several times faster than averaging every pixel."""


@dataclass(frozen=True)
class Placement:
    """How `crop` lies on the square: SAM 2 stretches it to fill, the original keeps its shape at the top left.

    Coordinates are continuous, (x, y), and pixel i spans i to i + 1.
    """

    variant: Variant
    crop: Box

    @property
    def extent(self) -> tuple[int, int]:
        """The width and height, in frame pixels, that the whole square stands for."""
        left, top, right, bottom = self.crop
        width, height = right - left, bottom - top
        return (max(width, height),) * 2 if self.variant.is_original else (width, height)

    def points(self, points: ArrayLike) -> Scores:
        """Frame coordinates (..., 2) as coordinates in the model's input."""
        return ((np.asarray(points) - self.crop[:2]) * self.variant.size / self.extent).astype(np.float32)

    def picture(self, pixels: Picture) -> Picture:
        """The model's input, (size, size, 3), from a whole frame."""
        return _resize(self._cut(pixels, MEAN_COLOUR), self.variant.size)

    def shrink(self, values: NDArray, side: int) -> Scores:
        """A whole frame's mask or other (height, width) array as the mean in each of (side, side) cells."""
        # Decoded masks lie column by column, and OpenCV would copy them to turn them round.
        is_turned = values.strides[0] < values.strides[1]
        part = self._cut(values.view(np.uint8) if values.dtype == bool else values, 0)
        part = part.T if is_turned else part
        if min(part.shape) > side * _SAMPLES:
            part = cv2.resize(part, (side * _SAMPLES,) * 2)
        cells = _resize(part.astype(np.float32), side)
        return np.ascontiguousarray(cells.T if is_turned else cells)

    def enlarge(self, scores: Scores, height: int, width: int, outside: float = -np.inf) -> Scores:
        """Scores over the square, (side, side) for any side, as (height, width) with `outside` beyond the crop."""
        left, top, right, bottom = self.crop
        frame = np.full((height, width), outside, np.float32)
        frame[top:bottom, left:right] = cv2.resize(scores, self.extent)[: bottom - top, : right - left]
        return frame

    def window(self, cells: Box, side: int) -> Box:
        """The frame's pixels, within the crop, under a box of the (side, side) cells."""
        corners = np.reshape(cells, (2, 2)) * np.array(self.extent) / side + self.crop[:2]
        (left, top), (right, bottom) = np.rint(corners).astype(int).clip(self.crop[:2], self.crop[2:]).tolist()
        return left, top, right, bottom

    def enlarge_window(self, scores: Scores, window: Box) -> Scores:
        """What `enlarge` gives within a window of the crop, laid column by column as masks are encoded."""
        left, top, right, bottom = window
        across, down = len(scores) / self.extent[0], len(scores) / self.extent[1]
        x, y = (left - self.crop[0] + 0.5) * across - 0.5, (top - self.crop[1] + 0.5) * down - 0.5
        columns: NDArray = cv2.warpAffine(
            np.ascontiguousarray(scores.T),
            np.array([[down, 0, y], [0, across, x]]),
            (bottom - top, right - left),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return columns.T

    def _cut(self, values: NDArray, fill: float | tuple[float, ...]) -> NDArray:
        left, top, right, bottom = self.crop
        part = values[top:bottom, left:right]
        below, beside = self.extent[1] - part.shape[0], self.extent[0] - part.shape[1]
        return (
            cv2.copyMakeBorder(part, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=fill) if below or beside else part
        )


def _resize(values: NDArray, side: int) -> NDArray:
    is_shrinking = min(values.shape[:2]) >= side
    return cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA if is_shrinking else cv2.INTER_LINEAR)
