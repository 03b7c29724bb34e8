"""The slices of an ANALYZE 7.5 image."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mlcore.formats import analyze
from mlcore.masks import Picture
from mlcore.media import limits
from mlcore.media.base import Media, resized, slice_times, to_picture, value_range


class Volume(Media):
    def __init__(self, header: Path) -> None:
        self._volume = volume = analyze.Volume.open(header)
        self.voxels = volume.voxels
        limits.check_bytes(volume.voxels.stat().st_size)
        limits.check_pixels(volume.width, volume.height)
        limits.check_slices(volume.count)
        self.width, self.height, self.times = volume.width, volume.height, slice_times(volume.count)
        self.spacing = volume.spacing
        self.tags = {"Format": "ANALYZE 7.5"}

    def _read(self, places: NDArray[np.intp], size: tuple[int, int]) -> Iterator[Picture]:
        return (resized(to_picture(self._volume.slice(int(place)), *self._range), size) for place in places)

    @cached_property
    def _range(self) -> tuple[float, float]:
        blacks, whites = zip(*(value_range(self._volume.slice(n)) for n in range(self._volume.count)), strict=True)
        return min(blacks), max(whites)
