"""From one label's mask to separate objects."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore import masks

_SPECK_SHARE = 0.001
_CONFIDENT_LOGIT = 2
_CRUMB_PIXELS, _CRUMB_REACH = 12, 3


def regions(mask: masks.Mask) -> tuple[int, NDArray[np.int32]]:
    """The count of connected regions, and each pixel's number. The background is region 0."""
    found, parts = cv2.connectedComponents(np.ascontiguousarray(mask).view(np.uint8))
    return found, np.asarray(parts, np.int32)


def without_specks(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """Drop parts that are both tiny and faint. A tracer would only delete them, whereas a clear tiny plaque stays."""
    found, parts = regions(logits > 0)
    is_kept = np.bincount(parts.ravel(), minlength=found) >= _SPECK_SHARE * logits.size
    is_kept[parts[logits > _CONFIDENT_LOGIT]] = True
    return np.where(is_kept[parts], logits, -np.abs(logits))


def pieces(counts: str, height: int, width: int, most: int = 40) -> list[str]:
    """The connected parts, largest first. Past `most`, the smallest share the last mask, so that no pixel is lost."""
    parts = _with_crumbs_joined(regions(masks.decode(counts, height, width))[1])
    sizes = np.bincount(parts.ravel())
    count = int(np.count_nonzero(sizes[1:]))
    places = np.full(len(sizes), -1, np.int16)
    places[1 + np.argsort(-sizes[1:], kind="stable")[:count]] = np.arange(count).clip(max=most - 1)
    placed = np.asfortranarray(places[parts])
    return [masks.encode(placed == place) for place in range(min(count, most))]


def _with_crumbs_joined(parts: NDArray[np.int32]) -> NDArray[np.int32]:
    """A ragged edge sheds parts of a few pixels. Each belongs to the larger part beside it, not to a new object."""
    is_crumb = np.bincount(parts.ravel()) < _CRUMB_PIXELS
    is_crumb[0] = False
    if not is_crumb.any():
        return parts
    crumbs, reach = is_crumb[parts], np.ones((2 * _CRUMB_REACH + 1,) * 2, np.uint8)
    beside = cv2.dilate(np.where(crumbs, 0, parts).astype(np.float32), reach).astype(np.int32)
    owners = np.zeros(len(is_crumb), np.int32)
    np.maximum.at(owners, parts[crumbs], beside[crumbs])
    return np.where(owners > 0, owners, np.arange(len(owners), dtype=np.int32))[parts]


def contours(counts: str, height: int, width: int) -> list[list[tuple[int, int]]]:
    """Loops of (x, y) round the mask and its holes, only as exact as a thumbnail needs."""
    step = max(1, max(height, width) // 320)
    small = np.ascontiguousarray(masks.decode(counts, height, width)[::step, ::step]).view(np.uint8)
    loops, _ = cv2.findContours(small, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [(cv2.approxPolyDP(loop, 0.7, True)[:, 0] * step).tolist() for loop in loops]
