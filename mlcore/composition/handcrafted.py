"""The in-vivo paper's 40 features of a patch: histograms of H, S and V gradient energy and of binary patterns."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore.masks import Mask, Picture

BINS = 10
COUNT = 4 * BINS
_PARTS = {"eH": [0], "eS": [1], "eV": [2], "eHSV": [0, 1, 2], "LBP": [3]}
_EDGES = 2.0 ** np.arange(1 - BINS, 0)
"""In octaves, as shares of a channel's range: bins of equal width would leave nearly every pixel in the first."""
_RADIUS = 2


def describe(pixels: Picture, is_stone: Mask) -> NDArray[np.float64]:
    """Four histograms that each sum to 1, over the pixels whose 5 x 5 window is all stone."""
    hsv = cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2HSV).astype(np.float32)
    hsv[..., 0] /= 360
    codes = [*np.digitize(energies(hsv), _EDGES).transpose(2, 0, 1), patterns(pixels.max(2))]
    counted = _shifted(cv2.erode(is_stone.astype(np.uint8), np.ones((2 * _RADIUS + 1,) * 2, np.uint8)), 0, 0) > 0
    return np.concatenate([np.bincount(each[counted], minlength=BINS) for each in codes]) / max(counted.sum(), 1)


def columns(feature_set: str) -> NDArray[np.int64]:
    """Where a set such as "LBP+eH" lies among the 40."""
    parts = sorted(part for name in feature_set.split("+") for part in _PARTS[name])
    return np.arange(COUNT).reshape(-1, BINS)[parts].ravel()


def energies(hsv: NDArray[np.float32]) -> NDArray[np.float32]:
    """The length of each channel's central-difference gradient, without a border of 2. Channels run from 0 to 1."""
    across, down = _shifted(hsv, 0, 1) - _shifted(hsv, 0, -1), _shifted(hsv, 1, 0) - _shifted(hsv, -1, 0)
    for change in (across, down):
        # Hue is an angle, and stones lie near red, where it wraps.
        change[..., 0] -= np.rint(change[..., 0])
    return np.hypot(across, down)


def patterns(grey: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Rotation-invariant uniform patterns of 8 points on a circle of radius 2, without a border of 2.

    0 to 8 counts the points that are at least as bright as the centre, if they form one arc; any other pattern is 9.
    """
    levels = grey.astype(np.int16)

    def rise(down: int, across: int) -> NDArray[np.int16]:
        return _shifted(levels, down, across) - _shifted(levels, 0, 0)

    def is_bright(down: int, across: int) -> Mask:
        if not (down and across):
            return rise(_RADIUS * down, _RADIUS * across) >= 0
        # A diagonal point lies between four pixels. Interpolating differences keeps a flat area at exactly 0.
        far = np.sqrt(2) - 1
        beside = rise(down, 2 * across) + rise(2 * down, across)
        return (1 - far) ** 2 * rise(down, across) + far * (1 - far) * beside + far**2 * rise(2 * down, 2 * across) >= 0

    ring = np.array([is_bright(*way) for way in ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))])
    return np.where((ring != np.roll(ring, 1, axis=0)).sum(0) <= 2, ring.sum(0), BINS - 1)


def _shifted(values: NDArray, down: int, across: int) -> NDArray:
    height, width = values.shape[:2]
    return values[_RADIUS + down : height - _RADIUS + down, _RADIUS + across : width - _RADIUS + across]
