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
from pydicom.multival import MultiValue

from mlcore.errors import Refusal
from mlcore.masks import Picture
from mlcore.media import dicom_jpeg, limits
from mlcore.media.base import Media, resized, rising, slice_times, to_picture
from mlcore.media.timeline import Timeline
from mlcore.media.video import START_BYTES, Video

# Nothing that names a person, a place, a date or one device. Free-text descriptions are out too: people type in them.
ALLOWED_TAGS = (
    *("Modality", "Manufacturer", "ManufacturerModelName", "BodyPartExamined", "ViewPosition", "Laterality"),
    *("PhotometricInterpretation", "BitsStored", "KVP", "SliceThickness", "BurnedInAnnotation"),
)
_RADIOLOGY = {"CR", "DX", "RG", "RF", "XA", "CT", "MR", "MG", "NM", "PT", "US"}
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
        media.radiograph = header.get("Modality") in _RADIOLOGY
        media.spacing = _spacing(header)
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

    def _read(self, places: NDArray[np.intp], size: tuple[int, int]) -> Iterator[Picture]:
        for place in places:
            with _explained():
                picture = self._shown(self._values(int(place)))
            yield resized(picture, size)

    def _values(self, place: int) -> NDArray:
        """One frame, read straight from the file, with YBR already turned into RGB."""
        self._file.seek(self._start)
        plugin = next((name for name in (dicom_jpeg.NAME, "pillow") if name in self._decoder.available_plugins), "")
        options = pixels.as_pixel_options(self._header, pixel_keyword="PixelData", pixel_vr="OW")
        return self._decoder.as_array(self._file, index=place, decoding_plugin=plugin, **options)[0]

    def _shown(self, values: NDArray) -> Picture:
        header = self._header
        if header.PhotometricInterpretation == "PALETTE COLOR":
            colours = pixels.apply_color_lut(values, header)[..., :3]
            return to_picture(colours, 0, 255 if colours.max() < 256 else 65535)
        if values.ndim == 3:
            return to_picture(values, 0, 2**header.BitsStored - 1)
        values = pixels.apply_modality_lut(values, header)
        if header.get("VOILUTSequence"):
            values = pixels.apply_voi(values.astype(np.int32), header)
        black, white = self._window
        if header.PhotometricInterpretation == "MONOCHROME1":
            black, white = white, black
        return to_picture(values, black, white)

    @cached_property
    def _window(self) -> tuple[float, float]:
        """The same for every frame, so that slices can be compared."""
        header = self._header
        if header.get("VOILUTSequence"):
            return 0, 2 ** header.VOILUTSequence[0].LUTDescriptor[2] - 1
        centres, widths = _numbers(header.get("WindowCenter")), _numbers(header.get("WindowWidth"))
        if centres and widths and widths[0] > 1:
            return centres[0] - widths[0] / 2, centres[0] + widths[0] / 2 - 1
        if header.BitsAllocated == 8 and "RescaleSlope" not in header:
            return 0, 2**header.BitsStored - 1
        places = np.unique(np.linspace(0, len(self.times) - 1, 16).astype(int)).tolist()
        frames = (pixels.apply_modality_lut(self._values(place), header) for place in places)
        lows, highs = zip(*((float(frame.min()), float(frame.max())) for frame in frames), strict=True)
        return min(lows), max(highs)


class _Fragments(io.RawIOBase):
    """The fragments of wrapped video as one file, without copying gigabytes out."""

    def __init__(self, file: BinaryIO, start: int) -> None:
        file.seek(start)
        encaps.parse_basic_offsets(file)
        self._file, self._position = file, 0
        self._places = [item + _ITEM_HEADER_BYTES for item in encaps.parse_fragments(file)[1]]
        lengths = []
        for place in self._places:
            file.seek(place - 4)
            lengths.append(int.from_bytes(file.read(4), "little"))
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


def _pixels_start(header: pydicom.Dataset) -> int:
    element: Any = header.get_item("PixelData", keep_deferred=True)
    return int(element.value_tell if element.is_raw else element.file_tell)


def _frame_steps(header: pydicom.Dataset, count: int) -> NDArray[np.float64] | None:
    """Milliseconds from each frame to the one before, if the file is a film."""
    if count == 1:
        return None
    vector = _numbers(header.get("FrameTimeVector"))
    if len(vector) == count and min(vector) >= 0:
        return np.array(vector)
    rates = _numbers(header.get("CineRate")) + _numbers(header.get("RecommendedDisplayFrameRate"))
    steps = [step for step in _numbers(header.get("FrameTime")) + [1000 / rate for rate in rates if rate] if step > 0]
    return np.full(count, steps[0]) if steps else None


def _spacing(header: pydicom.Dataset) -> tuple[float, float] | None:
    measures = (header.get("SharedFunctionalGroupsSequence") or [{}])[0].get("PixelMeasuresSequence") or [{}]
    for stated in (header.get("PixelSpacing"), measures[0].get("PixelSpacing"), header.get("ImagerPixelSpacing")):
        values = _numbers(stated)
        if len(values) == 2 and min(values) > 0:
            # DICOM gives the distance between rows first.
            return values[1], values[0]
    return None


def _numbers(value: Any) -> list[float]:
    values = value if isinstance(value, MultiValue) else [value]
    return [float(number) for number in values if isinstance(number, int | float) and np.isfinite(number)]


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
