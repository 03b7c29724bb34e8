"""What is kept of a picture. The rest is painted black, not cropped, so that coordinates hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore.masks import Box, Mask, Picture
from mlcore.media.film import TOP, Film

Outline = tuple[tuple[int, int], ...]
"""A polygon through the (x, y) of pixels, which are inside it."""


@dataclass(frozen=True)
class Blanking:
    outline: Outline | None = None
    """The scope's field, or None to keep the whole picture."""
    boxes: tuple[Box, ...] = ()
    """Blanked even inside the field."""

    @classmethod
    def of(cls, outline: Sequence[Sequence[int]] | None, boxes: Sequence[Sequence[int]] = ()) -> Self:
        """From the lists that JSON gives."""
        return cls(tuple((x, y) for x, y in outline) if outline else None, tuple((a, b, c, d) for a, b, c, d in boxes))

    def mask(self, width: int, height: int) -> Mask:
        """The pixels that are kept."""
        return _kept(self, width, height)[..., 0] > 0

    def crop(self, width: int, height: int) -> Box:
        """The box round the field."""
        if self.outline is None:
            return 0, 0, width, height
        across, down = zip(*self.outline, strict=True)
        return max(min(across), 0), max(min(down), 0), min(max(across) + 1, width), min(max(down) + 1, height)

    def apply(self, picture: Picture) -> Picture:
        if self.outline is None and not self.boxes:
            return picture
        return picture & _kept(self, picture.shape[1], picture.shape[0])

    def apply_to_film(self, film: Film) -> Film:
        """What is blanked takes the one level that the window shows as black."""
        if self.outline is None and not self.boxes:
            return film
        black = np.uint16(np.clip(film.window[0], 0, TOP))
        return Film(np.where(self.mask(*film.levels.shape[::-1]), film.levels, black), film.window)


@lru_cache(maxsize=2)
def _kept(blanking: Blanking, width: int, height: int) -> NDArray[np.uint8]:
    """255 in all three channels where kept."""
    kept = np.full((height, width, 3), 0 if blanking.outline else 255, np.uint8)
    if blanking.outline:
        cv2.fillPoly(kept, [np.array(blanking.outline, np.int32)], (255, 255, 255))
    for left, top, right, bottom in blanking.boxes:
        kept[top:bottom, left:right] = 0
    return kept
