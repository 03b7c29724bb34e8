"""JPEG, PNG, BMP and TIFF pictures."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence

from mlcore.errors import Refusal
from mlcore.masks import Picture
from mlcore.media import limits
from mlcore.media.base import Media, resized, slice_times, to_picture, value_range

SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SENSOR_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]


def is_still(start: bytes) -> bool:
    # Text can begin with "BM" too, but not with a small header length after it.
    return start.startswith(SIGNATURES) or (start[:2] == b"BM" and start[15:18] == b"\0\0\0")


class Stills(Media):
    """One picture, or the pages of a TIFF."""

    def __init__(self, file: BinaryIO) -> None:
        with _explained():
            self._image = Image.open(file, formats=["JPEG", "PNG", "BMP", "TIFF"])
            limits.check_pixels(*self._image.size)
            self.tags = {"Format": str(self._image.format)}
            self._pages = self._full_pages() if self._image.format == "TIFF" else [0]
            self._first = self._page(self._pages[0])
        self.height, self.width = self._first.shape[:2]
        self.times = slice_times(len(self._pages))

    def _read(self, places: NDArray[np.intp], size: tuple[int, int]) -> Iterator[Picture]:
        for place in places:
            with _explained():
                picture = self._page(self._pages[place]) if place else self._first
            if picture.shape != self._first.shape:
                raise Refusal("The TIFF's pages differ in size. Save each as its own file.")
            yield resized(picture, size)

    def _full_pages(self) -> list[int]:
        """Pages other than those marked as previews."""
        pages = []
        for number, page in enumerate(ImageSequence.Iterator(self._image)):
            limits.check_slices(number + 1)
            limits.check_pixels(*page.size)
            if not page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:
                pages.append(number)
        return pages or [0]

    def _page(self, number: int) -> Picture:
        self._image.seek(number)
        self._image.load()
        image = ImageOps.exif_transpose(self._image)
        if image.mode.startswith("I;16"):
            values = np.asarray(image)
            # Sensors of 10 to 14 bits are saved in 16 without scaling.
            return to_picture(values, 0, next(white for white in _SENSOR_WHITES if white >= int(values.max())))
        if image.mode in ("I", "F"):
            values = np.asarray(image)
            return to_picture(values, *value_range(values))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
        return np.array(image.convert("RGB"))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise Refusal(f"The picture is larger than the limit of {limits.PIXELS // 10**6} megapixels.") from error
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, KeyError, struct.error) as error:
        raise Refusal("The picture is damaged or cut short. Copy it again from its source.") from error
