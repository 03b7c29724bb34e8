"""Masks that come as pictures."""

import warnings
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.formats.geometry import Drawing
from mlcore.formats.limits import check_size

Values = NDArray[np.integer]

_FORMATS = ("PNG", "BMP", "GIF", "JPEG", "TIFF", "WEBP")


def open_mask(source: Path | IO[bytes]) -> Image.Image:
    """Decoded and upright."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(source, formats=_FORMATS) as image:
            check_size(image.height, image.width)
            if getattr(image, "n_frames", 1) > 1:
                raise Refusal("The mask has several pages. Save one file for each picture.")
            ImageOps.exif_transpose(image, in_place=True)
            return image
    except (OSError, MemoryError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise Refusal("The mask is damaged, too large or not a picture.") from None


def could_be_mask(path: Path) -> bool:
    """A mask is mostly flat, where a photograph has grain or shading."""
    try:
        grey = np.asarray(open_mask(path).convert("L"))
    except Refusal:
        return True
    levels = np.sort(np.bincount(grey.ravel()))[::-1]
    return bool(levels[:8].sum() > 0.97 * grey.size or np.count_nonzero(levels) <= 32)


def colours(image: Image.Image, red_first: bool = True) -> Values:
    """Each pixel as 0xRRGGBB, or as 0xBBGGRR. A transparent one is 0."""
    packed = np.asarray(image.convert("RGBA")).view(">u4" if red_first else "<u4")[..., 0]
    colour, alpha = (packed >> 8, packed & 0xFF) if red_first else (packed & 0xFFFFFF, packed >> 24)
    # An overlay may be faint throughout.
    opaque = alpha > alpha.max() // 2
    if opaque.all():
        return colour
    # Black strokes on a transparent layer would otherwise vanish.
    return colour * opaque if colour[opaque].any() else opaque * np.uint32(0xFFFFFF)


def present(values: Values) -> list[int]:
    """The distinct values. Looking only where the value changes is many times faster than sorting every pixel."""
    flat = values.ravel()
    return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])).tolist()


def where(values: Values, value: int) -> Drawing:
    return lambda height, width: masks.encode(values == value)
