"""ANALYZE 7.5 images: a 348-byte header (.hdr) beside raw voxels (.img).

The header's text fields can name the patient, so none of them is read.
"""

import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcore.errors import Refusal
from mlcore.media import limits

_HEADER_BYTES = 348
_BYTE_ORDERS = {struct.pack(order + "i", _HEADER_BYTES): order for order in "<>"}
_RGB = 128
_VOXEL_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", _RGB: "u1"}


def recognises(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _BYTE_ORDERS


def companion(header: Path) -> Path:
    for suffix in (".img", ".IMG", ".Img"):
        if header.with_suffix(suffix).is_file():
            return header.with_suffix(suffix)
    raise Refusal("An ANALYZE header needs its .img file, with the same name, beside it.")


@dataclass(frozen=True)
class Volume:
    voxels: Path
    width: int
    height: int
    count: int
    """Slices, over all volumes."""
    dtype: np.dtype[Any]
    channels: int
    offset: int
    """Bytes before the first slice or, when negative, before every slice."""
    spacing: tuple[float, float] | None
    """Millimetres across and down a pixel."""

    @classmethod
    def open(cls, header_path: Path, voxels: Path | None = None) -> "Volume":
        with header_path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
        order = _BYTE_ORDERS.get(header[:4])
        if order is None or len(header) < _HEADER_BYTES:
            raise Refusal("This is not a whole ANALYZE 7.5 header.")
        if header[344:] in (b"ni1\0", b"n+1\0"):
            raise Refusal("This is NIfTI, which lays out its voxels differently. Save it as ANALYZE 7.5 or as PNG.")
        rank, width, height, *further = struct.unpack_from(order + "8h", header, 40)
        (kind,) = struct.unpack_from(order + "h", header, 70)
        (offset,) = struct.unpack_from(order + "f", header, 108)
        across, down = (abs(size) for size in struct.unpack_from(order + "2f", header, 80))
        spacing = (across, down) if limits.is_spacing(across) and limits.is_spacing(down) else None
        if kind not in _VOXEL_TYPES:
            raise Refusal(f"ANALYZE data type {kind} is not a grey or RGB picture.")
        if not 2 <= rank <= 7 or not math.isfinite(offset):
            raise Refusal("The ANALYZE header is damaged.")
        limits.check_pixels(width, height)
        count = math.prod(max(extent, 1) for extent in further[: rank - 2])
        limits.check_slices(count)
        dtype, channels = np.dtype(order + _VOXEL_TYPES[kind]), 3 if kind == _RGB else 1
        volume = cls(voxels or companion(header_path), width, height, count, dtype, channels, int(offset), spacing)
        needed, present = volume._start(count - 1) + volume._slice_bytes, volume.voxels.stat().st_size
        limits.check_bytes(present)
        if present < needed:
            raise Refusal(f"The .img file holds {present:,} bytes, but its header describes {needed:,}.")
        return volume

    def slice(self, index: int) -> NDArray[Any]:
        """Upright: (height, width) in the file's own type, or (height, width, 3) uint8 RGB."""
        values = np.fromfile(self.voxels, self.dtype, self._slice_bytes // self.dtype.itemsize, "", self._start(index))
        stored = self._colour(values) if self.channels == 3 else values.reshape(self.height, self.width)
        # ANALYZE's origin is the lower left.
        return np.ascontiguousarray(stored[::-1], self.dtype.newbyteorder("="))

    def _colour(self, values: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """ANALYZE stores three planes, but other programs interleave under the same code and nothing says which.

        The wrong reading shreds a picture, so planes are kept unless interleaving is clearly smoother.
        """
        planar = values.reshape(3, self.height, self.width).transpose(1, 2, 0)
        interleaved = values.reshape(self.height, self.width, 3)
        return interleaved if 1.5 * _roughness(interleaved) < _roughness(planar) else planar

    @property
    def _slice_bytes(self) -> int:
        return self.width * self.height * self.channels * self.dtype.itemsize

    def _start(self, index: int) -> int:
        gaps = index + 1 if self.offset < 0 else 1
        return gaps * abs(self.offset) + index * self._slice_bytes


def _roughness(picture: NDArray[np.uint8]) -> int:
    signed = picture.astype(np.int16)
    return sum(int(np.abs(np.diff(signed, axis=axis)).sum()) for axis in (0, 1))
