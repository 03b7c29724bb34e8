"""JPEG, PNG, BMP and TIFF pictures."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence

from mlcore.errors import Refusal
from mlcore.masks import Picture
from mlcore.media import limits
from mlcore.media.base import Media, resized, slice_times, to_picture, value_range
from mlcore.media.film import TOP, Film, stated_window

SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SENSOR_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_WHITE_IS_ZERO = 0
_DEEP_COLOUR = re.compile("RGBX?;16")
TURNED_TAG = "Turned or mirrored by EXIF"
"""Set where that keeps the picture's size, so that nothing shows a tracing to have been made on the stored one."""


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
            self._image.seek(self._pages[0])
            # Decoding takes away both the tiles and a TIFF's orientation.
            is_deep = len(self._pages) == 1 and any(_DEEP_COLOUR.search(str(tile.args)) for tile in self._image.tile)
            orientation = self._image.getexif().get(ExifTags.Base.Orientation)
            self._first = self._deep_in_colour(file) if is_deep else self._page(self._pages[0])
        self.height, self.width = self._first[0].shape[:2]
        self.times = slice_times(len(self._pages))
        if orientation in range(2, 9 if self.width == self.height else 5):
            self.tags[TURNED_TAG] = str(orientation)

    def _read(self, places: NDArray[np.intp], size: tuple[int, int]) -> Iterator[Picture]:
        return (resized(self._at(place)[0], size) for place in places.tolist())

    def _film(self, place: int) -> Film | None:
        return self._at(place)[1]

    def _at(self, place: int) -> tuple[Picture, Film | None]:
        with _explained():
            page = self._page(self._pages[place]) if place else self._first
        if page[0].shape != self._first[0].shape:
            raise Refusal("The TIFF's pages differ in size. Save each as its own file.")
        return page

    def _full_pages(self) -> list[int]:
        """Pages other than those marked as previews."""
        pages = []
        for number, page in enumerate(ImageSequence.Iterator(self._image)):
            limits.check_slices(number + 1)
            limits.check_pixels(*page.size)
            if not page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:
                pages.append(number)
        if not pages and ExifTags.Base.SubIFDs in self._image.getexif():
            raise Refusal("This is a camera's raw file, of which only a preview can be read. Save it as TIFF or JPEG.")
        return pages or [0]

    def _page(self, number: int) -> tuple[Picture, Film | None]:
        self._image.seek(number)
        self._image.load()
        image = ImageOps.exif_transpose(self._image)
        if image.mode.startswith(("I", "F")):
            film = self._deep(np.asarray(image))
            return film.picture(), film
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
        return self._in_srgb(image.convert("RGB")), None

    def _in_srgb(self, image: Image.Image) -> Picture:
        """Colour tells stones apart, and phones and microscopes use wider spaces. Viewers skip a broken profile too."""
        with suppress(OSError, ImageCms.PyCMSError):
            profile = ImageCms.getOpenProfile(io.BytesIO(self._image.info.get("icc_profile") or b""))
            # Makers' sRGB profiles differ by rounding, which must not move a picture's values.
            if "sRGB" not in ImageCms.getProfileDescription(profile):
                ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), inPlace=True)
        return np.array(image)

    def _deep_in_colour(self, file: BinaryIO) -> tuple[Picture, Film | None]:
        """Three channels of 16 bits, of which Pillow would keep the top 8. Equal ones are a film."""
        file.seek(0)
        data, [page] = np.frombuffer(file.read(), np.uint8), self._pages
        _, decoded = cv2.imdecodemulti(data, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB, range=(page, page + 1))
        if not decoded:
            return self._page(page)
        values = decoded[0]
        if (values != values[..., :1]).any():
            return self._in_srgb(Image.fromarray(to_picture(values, 0, _sensor_white(values)))), None
        film = self._deep(np.ascontiguousarray(values[..., 0]))
        return film.picture(), film

    def _deep(self, values: NDArray) -> Film:
        if values.dtype.kind != "u":
            window = span = value_range([values])
        elif stated := stated_window(self._image):
            window, span = stated, (0, TOP)
        else:
            window = span = 0, _sensor_white(values)
        # Pillow turns such a TIFF over only if it has 8 bits or fewer.
        is_negative = self._image.getexif().get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
        return Film.of(values, window[::-1] if is_negative and self._image.format == "TIFF" else window, span)


def _sensor_white(values: NDArray) -> int:
    """Sensors of 10 to 14 bits are saved in 16 without scaling."""
    return next(white for white in _SENSOR_WHITES if white >= int(values.max()))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise Refusal(f"The picture is larger than the limit of {limits.PIXELS // 10**6} megapixels.") from error
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, KeyError, MemoryError, struct.error) as error:
        raise Refusal("The picture is damaged or cut short. Copy it again from its source.") from error
