"""The KUB paper's pre-processing: bones masked, centred on the spine, cut above the pelvis, contrast raised."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore.masks import Mask
from mlcore.media.film import Grey
from mlcore.radiographs.spots import Point

_CLIP_LIMIT, _TILES = 2.0, (8, 8)


@dataclass(frozen=True, eq=False)
class Prepared:
    picture: NDArray[np.uint8]
    """Grey, as wide as the film, and black where nothing is kept."""
    kept: Mask
    """Which of the film's own pixels are in the picture."""
    shift: int
    """How far the film was moved to the right."""

    def moved(self, values: NDArray) -> NDArray:
        """A (height, width) array over the film, as it lies over the picture."""
        return np.roll(values * self.kept, self.shift, axis=1)[: len(self.picture)]

    def point(self, point: Point) -> Point:
        return point[0] + self.shift, point[1]


def prepare(grey: Grey, spine: Mask, pelvis: Mask, contrast: str) -> Prepared:
    """With no spine the film stays where it is, and with no pelvis it stays whole."""
    height, width = grey.shape
    shift = round((width - 1) / 2 - float(np.median(np.nonzero(spine)[1]))) if spine.any() else 0
    bottom = _top(pelvis) if pelvis.any() else height
    kept, columns = ~(spine | pelvis), np.arange(width) + shift
    kept[bottom:] = kept[:, (columns < 0) | (columns >= width)] = False
    plain = Prepared(np.empty((bottom, width), np.uint8), kept, shift)
    picture: NDArray = plain.moved(np.rint(255 * grey.clip(0, 1)).astype(np.uint8))
    if contrast == "clahe":
        picture = cv2.createCLAHE(_CLIP_LIMIT, _TILES).apply(picture)
    elif contrast == "equalised":
        picture = cv2.equalizeHist(picture)
    return Prepared(picture * plain.moved(kept), kept, shift)


def _top(pelvis: Mask) -> int:
    """Of its largest region, since a segmenter's stray patch on the ribs would otherwise cut the kidneys off."""
    boxes = cv2.connectedComponentsWithStats(np.ascontiguousarray(pelvis).view(np.uint8))[2][1:]
    return max(1, int(boxes[boxes[:, cv2.CC_STAT_AREA].argmax(), cv2.CC_STAT_TOP]))
