"""A grey picture with more than 8 bits, such as a radiograph."""

import io
import zlib
from dataclasses import dataclass
from typing import IO, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from mlcore.masks import Picture

Grey = NDArray[np.float32]
"""(height, width). The usual view runs from 0 to 1, and values may lie beyond it."""
Spacing = tuple[float, float]
"""Millimetres a pixel, across and down."""
Window = tuple[float, float]
"""The values shown as black and as white."""

TOP = 2**16 - 1
WINDOW_KEY = "Window"
"""The PNG text that holds black and white."""
_CLAHE_GAIN = 3
_CLAHE_TILES = (8, 8)


@dataclass(frozen=True)
class Film:
    levels: NDArray[np.uint16]
    """(height, width), rising from black to white."""
    window: Window

    @classmethod
    def of(cls, values: NDArray, window: Window, span: tuple[float, float]) -> Self:
        """From values that lie within `span`. Whole numbers keep their steps if 16 bits can hold them.

        A window whose black is above its white turns the picture over.
        """
        low, high = span
        is_exact = values.dtype.kind in "iub" and high - low <= TOP
        start, scale = (low, 1.0) if window[0] <= window[1] else (high, -1.0)
        scale *= 1 if is_exact else TOP / ((high - low) or 1)
        if values.dtype != np.uint16 or (start, scale) != (0, 1):
            moved = (values.astype(np.result_type(values.dtype, np.float32)) - start) * scale
            values = np.rint(np.nan_to_num(moved).clip(0, TOP)).astype(np.uint16)
        return cls(values, (float(window[0] - start) * scale, float(window[1] - start) * scale))

    @classmethod
    def from_png(cls, file: IO[bytes]) -> Self:
        """What `png` wrote, or a grey PNG of 8 bits."""
        image = Image.open(file, formats=["PNG"])
        return cls(np.asarray(image, np.uint16), stated_window(image) or (0, 255))

    def png(self) -> bytes:
        notes, file = PngImagePlugin.PngInfo(), io.BytesIO()
        notes.add_text(WINDOW_KEY, "{} {}".format(*self.window))
        Image.fromarray(self.levels).save(file, "PNG", pnginfo=notes, compress_level=1, compress_type=zlib.Z_RLE)
        return file.getvalue()

    @property
    def is_deep(self) -> bool:
        """Whether it holds more than its picture does."""
        return self.window != (0, 255) or bool(self.levels.max() > 255)

    def grey(self) -> Grey:
        return self._scaled(self.levels)

    def picture(self) -> Picture:
        """The 8 bits that the window shows."""
        shades = np.rint(self._scaled(np.arange(TOP + 1)).clip(0, 1) * 255).astype(np.uint8)
        return coloured(shades[self.levels])

    def _scaled(self, levels: NDArray) -> Grey:
        black, white = self.window
        return (levels.astype(np.float32) - np.float32(black)) / np.float32((white - black) or 1)


def stated_window(image: Image.Image) -> Window | None:
    """The window of a PNG that `Film.png` wrote."""
    try:
        black, white = map(float, str(image.info.get(WINDOW_KEY)).split())
    except ValueError:
        return None
    return (black, white) if -(2**32) < black < white < 2**32 else None


def equalised(levels: NDArray[np.uint16]) -> Picture:
    """CLAHE over every level, so that it also shows what the window leaves black or white."""
    used = np.flatnonzero(np.bincount(levels.ravel()))
    spread = np.zeros(used[-1] + 1, np.uint16)
    if len(gaps := np.diff(used)):
        # A far outlier, such as a label, stays plain to see without squeezing the rest.
        places = np.cumsum(np.minimum(gaps, np.median(gaps) * len(used) / 8))
        spread[used[1:]] = np.rint(places / places[-1] * TOP)
    # OpenCV's limit is for a histogram with every bin in use.
    return coloured(cv2.createCLAHE(_CLAHE_GAIN * TOP / len(used), _CLAHE_TILES).apply(spread[levels]) // 257)


def coloured(shades: NDArray) -> Picture:
    return np.asarray(cv2.cvtColor(shades.astype(np.uint8, copy=False), cv2.COLOR_GRAY2RGB), np.uint8)


def grey_of(picture: Picture) -> Grey:
    """For a grey picture that has 8 bits only."""
    return picture[..., 1].astype(np.float32) / np.float32(255)
