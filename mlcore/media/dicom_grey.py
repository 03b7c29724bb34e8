"""What a DICOM header says of grey values and of their size on the patient."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import pixels
from pydicom.multival import MultiValue

from mlcore.media import limits
from mlcore.media.base import value_range
from mlcore.media.film import TOP, Film, Spacing, Window

_SIGMOID_REACH = 0.687
"""In widths from the centre: where the line through a sigmoid's 10% and 90% meets black and white."""


class Shading:
    """Turns stored values into a film. It is the same for every frame of a file, so that slices can be compared."""

    def __init__(self, header: pydicom.Dataset, samples: Iterable[NDArray]) -> None:
        self._header, bits = header, int(header.BitsStored)
        found = value_range(map(self._looked_up, samples))
        lowest = -(2 ** (bits - 1)) if header.get("PixelRepresentation") else 0
        self._span = (lowest, lowest + 2**bits - 1) if bits <= 16 else found
        slope, intercept = _first(header, "RescaleSlope") or 1, _first(header, "RescaleIntercept")
        if header.get("ModalityLUTSequence"):
            self._span, slope, intercept = (0, TOP), 1, 0
        ends = [(end - intercept) / slope for end in _stated_window(header)]
        # A window that misses every value would show a blank picture.
        if not ends or max(ends) <= found[0] or min(ends) >= found[1]:
            ends = sorted(self._span if header.BitsAllocated == 8 else found, reverse=slope < 0)
        black, white = ends[::-1] if header.PhotometricInterpretation == "MONOCHROME1" else ends
        self._window: Window = black, white

    def film(self, values: NDArray) -> Film:
        return Film.of(self._looked_up(values), self._window, self._span)

    def _looked_up(self, values: NDArray) -> NDArray:
        """A plain rescale moves the window instead, which keeps every stored value as it is."""
        if self._header.get("ModalityLUTSequence"):
            return pixels.apply_modality_lut(values.astype(np.int32), self._header)
        return values


def spacing_of(header: pydicom.Dataset) -> tuple[Spacing | None, bool]:
    """The spacing, and whether it holds only at the detector, where the patient's shadow is magnified."""
    measures = (header.get("SharedFunctionalGroupsSequence") or [{}])[0].get("PixelMeasuresSequence") or [{}]
    stated = _spacing(header.get("PixelSpacing")) or _spacing(measures[0].get("PixelSpacing"))
    detector = _spacing(header.get("ImagerPixelSpacing")) or _spacing(header.get("NominalScannedPixelSpacing"))
    # Many devices copy the one tag into the other without calibrating it.
    if not detector or (stated and (stated != detector or header.get("PixelSpacingCalibrationType"))):
        return stated, False
    if 1 < (factor := _first(header, "EstimatedRadiographicMagnificationFactor")) < 10:
        return (detector[0] / factor, detector[1] / factor), False
    return detector, True


def numbers(value: Any) -> list[float]:
    values = value if isinstance(value, MultiValue) else [value]
    return [float(number) for number in values if isinstance(number, int | float) and np.isfinite(number)]


def _stated_window(header: pydicom.Dataset) -> tuple[float, ...]:
    """In rescaled values; empty if there is none. A curve gives the line through its 10% and its 90%."""
    centres, width = numbers(header.get("WindowCenter")), _first(header, "WindowWidth")
    if header.get("VOILUTSequence") and (ends := _straightened(header.VOILUTSequence[0])):
        return ends
    function = header.get("VOILUTFunction")
    if centres and width > 0 and function in ("SIGMOID", "LINEAR_EXACT"):
        reach = width * (_SIGMOID_REACH if function == "SIGMOID" else 0.5)
        return centres[0] - reach, centres[0] + reach
    return (centres[0] - width / 2, centres[0] + width / 2 - 1) if centres and width > 1 else ()


def _straightened(table: pydicom.Dataset) -> tuple[float, ...]:
    data = table.get("LUTData") or b""
    shades = (np.frombuffer(data, "<u2") if isinstance(data, bytes) else np.array(data, ndmin=1)).astype(float)
    if not shades.size or shades[0] == shades[-1]:
        return ()
    shares = np.maximum.accumulate((shades - shades[0]) / (shades[-1] - shades[0]))
    low, high = np.interp([0.1, 0.9], shares, np.arange(len(shares))) + table.LUTDescriptor[1]
    ends = float(low - (high - low) / 8), float(high + (high - low) / 8)
    return ends if shades[0] < shades[-1] else ends[::-1]


def _spacing(value: Any) -> Spacing | None:
    sizes = numbers(value)
    # DICOM gives the distance between rows first.
    return (sizes[1], sizes[0]) if len(sizes) == 2 and all(map(limits.is_spacing, sizes)) else None


def _first(header: pydicom.Dataset, tag: str) -> float:
    return next(iter(numbers(header.get(tag))), 0)
