"""DICOM stills, multi-frame files and wrapped video."""

import io
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from typing import Any, BinaryIO

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import encaps, pixels, uid

from mlcore.errors import Refusal
from mlcore.masks import Picture
from mlcore.media import dicom_jpeg, limits
from mlcore.media.base import Media, resized, rising, slice_times, spread, to_picture
from mlcore.media.dicom_grey import Shading, numbers, spacing_of
from mlcore.media.film import Film
from mlcore.media.timeline import Timeline
from mlcore.media.video import START_BYTES, Video

# Nothing that names a person, a place, a date or one device. Free-text descriptions are out too: people type in them.
ALLOWED_TAGS = (
    *("Modality", "Manufacturer", "ManufacturerModelName", "BodyPartExamined", "ViewPosition", "Laterality"),
    *("PhotometricInterpretation", "BitsStored", "KVP", "SliceThickness", "BurnedInAnnotation"),
)
_WINDOW_SAMPLES = 16
_ITEM_HEADER_BYTES = 8
_LARGEST_TAG_READ = 2**16


def open_dicom(file: BinaryIO, timeline: Timeline | None) -> Media:
    # pydicom would inflate this in one piece, whatever its size.
    if uid.DeflatedExplicitVRLittleEndian.encode() in file.read(START_BYTES):
        raise Refusal("Deflated DICOM is not supported. Export it uncompressed.")
    file.seek(0)
    with _explained():
        header = pydicom.dcmread(file, force=True, defer_size=_LARGEST_TAG_READ)
        if "PixelData" not in header:
            raise Refusal("The DICOM file holds no picture: it is a report or an index, or it is cut short.")
        if "TransferSyntaxUID" not in header.file_meta:
            implicit, _ = header.original_encoding
            header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        media: Media
        if header.file_meta.TransferSyntaxUID in uid.MPEGTransferSyntaxes:
            media = Video(io.BufferedReader(_Fragments(file, _pixels_start(header))), timeline)
        else:
            media = _Frames(file, header)
        media.tags |= {header[tag].name: str(header.get(tag))[:64] for tag in ALLOWED_TAGS if header.get(tag)}
        media.spacing, media.magnified = spacing_of(header)
    return media


class _Frames(Media):
    def __init__(self, file: BinaryIO, header: pydicom.Dataset) -> None:
        self._file, self._header = file, header
        self.width, self.height = int(header.Columns), int(header.Rows)
        self.tags = {"Format": "DICOM"}
        limits.check_pixels(self.width, self.height)
        count = int(header.get("NumberOfFrames") or 1)
        limits.check_length(frames=count)
        steps = _frame_steps(header, count)
        self.moving = steps is not None
        if steps is None:
            limits.check_slices(count)
            self.times = slice_times(count)
        else:
            limits.check_length(seconds=steps.sum() / 1000)
            self.times = rising(np.rint(np.cumsum(steps) - steps[0]).astype(np.int64))
        syntax = header.file_meta.TransferSyntaxUID
        self._decoder = pixels.get_decoder(syntax)
        if not self._decoder.is_available:
            raise Refusal(f"DICOM compressed as {syntax.name} is not supported. Export it uncompressed.")
        self._start = _pixels_start(header)
        self._options = _decoding_options(file, header, count)
        self._last: tuple[int, NDArray] | None = None

    def _read(self, places: NDArray[np.intp], size: tuple[int, int]) -> Iterator[Picture]:
        for place in places.tolist():
            with _explained():
                film = self._film(place)
                picture = film.picture() if film else self._colours(self._values(place))
            yield resized(picture, size)

    def _film(self, place: int) -> Film | None:
        with _explained():
            is_grey = self._header.PhotometricInterpretation != "PALETTE COLOR" and self._values(place).ndim == 2
            return self._shading.film(self._values(place)) if is_grey else None

    def _values(self, place: int) -> NDArray:
        """One frame, read straight from the file, with YBR already turned into RGB. The last one is kept."""
        if not self._last or self._last[0] != place:
            self._file.seek(self._start)
            self._last = place, self._decoder.as_array(self._file, index=place, **self._options)[0]
        return self._last[1]

    def _colours(self, values: NDArray) -> Picture:
        if self._header.PhotometricInterpretation == "PALETTE COLOR":
            colours = pixels.apply_color_lut(values, self._header)[..., :3]
            return to_picture(colours, 0, 255 if colours.max() < 256 else 65535)
        return to_picture(values, 0, 2**self._header.BitsStored - 1)

    @cached_property
    def _shading(self) -> Shading:
        return Shading(self._header, map(self._values, spread(np.arange(len(self.times)), _WINDOW_SAMPLES).tolist()))


class _Fragments(io.RawIOBase):
    """The fragments of wrapped video as one file, without copying gigabytes out."""

    def __init__(self, file: BinaryIO, start: int) -> None:
        self._file, self._position = file, 0
        self._places, lengths = _fragments(file, start)
        self._starts = list(accumulate(lengths, initial=0))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._starts[-1])[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._starts[-1]:
            return 0
        fragment = bisect_right(self._starts, self._position) - 1
        self._file.seek(self._places[fragment] + self._position - self._starts[fragment])
        data = self._file.read(min(len(buffer), self._starts[fragment + 1] - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _decoding_options(file: BinaryIO, header: pydicom.Dataset, count: int) -> dict[str, Any]:
    syntax, element = header.file_meta.TransferSyntaxUID, header.get_item("PixelData", keep_deferred=True)
    plugins = pixels.get_decoder(syntax).available_plugins
    preferred = ("pillow", dicom_jpeg.NAME) if header.BitsStored <= 8 else (dicom_jpeg.NAME, "pillow")
    options = pixels.as_pixel_options(header, pixel_keyword="PixelData", pixel_vr=element.VR or "OW")
    options["decoding_plugin"] = next((name for name in preferred if name in plugins), "")
    if syntax.is_encapsulated:
        places, lengths = _fragments(file, _pixels_start(header))
        # Without a table of offsets, pydicom would walk over every frame to read each one.
        if len(places) == count:
            options["extended_offsets"] = [place - places[0] for place in places], lengths
    return options


def _fragments(file: BinaryIO, start: int) -> tuple[list[int], list[int]]:
    """The place and the length of each piece of compressed pixels."""
    file.seek(start)
    encaps.parse_basic_offsets(file)
    places, lengths = [item + _ITEM_HEADER_BYTES for item in encaps.parse_fragments(file)[1]], []
    for place in places:
        file.seek(place - 4)
        lengths.append(int.from_bytes(file.read(4), "little"))
    return places, lengths


def _pixels_start(header: pydicom.Dataset) -> int:
    element: Any = header.get_item("PixelData", keep_deferred=True)
    return int(element.value_tell if element.is_raw else element.file_tell)


def _frame_steps(header: pydicom.Dataset, count: int) -> NDArray[np.float64] | None:
    """Milliseconds from each frame to the one before, if the file is a film."""
    if count == 1:
        return None
    vector = numbers(header.get("FrameTimeVector"))
    if len(vector) == count and min(vector) >= 0:
        return np.array(vector)
    rates = numbers(header.get("CineRate")) + numbers(header.get("RecommendedDisplayFrameRate"))
    steps = [step for step in numbers(header.get("FrameTime")) + [1000 / rate for rate in rates if rate] if step > 0]
    return np.full(count, steps[0]) if steps else None


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except NotImplementedError as error:
        raise Refusal("The DICOM file's compression is not supported. Export it uncompressed.") from error
    except Exception as error:  # pydicom raises most built-in kinds on damaged input, some quoting the header
        raise Refusal("The DICOM file is damaged or cut short. Export it again.") from error
