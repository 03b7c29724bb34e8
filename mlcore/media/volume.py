"""The slices of an ANALYZE 7.5 image."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mlcore.masks import Picture
from mlcore.media import analyze
from mlcore.media.base import Media, resized, slice_times, to_picture, value_range
from mlcore.media.film import Film


class Volume(Media):
    def __init__(self, header: Path) -> None:
        self._volume = volume = analyze.Volume.open(header)
        self.voxels = volume.voxels
        self.width, self.height, self.times = volume.width, volume.height, slice_times(volume.count)
        self.spacing = volume.spacing
        self.tags = {"Format": "ANALYZE 7.5"}

    def _read(self, places: NDArray[np.intp], size: tuple[int, int]) -> Iterator[Picture]:
        for place in places.tolist():
            film = self._film(place)
            yield resized(film.picture() if film else to_picture(self._volume.slice(place), *self._range), size)

    def _film(self, place: int) -> Film | None:
        return Film.of(self._volume.slice(place), self._range, self._range) if self._volume.channels == 1 else None

    @cached_property
    def _range(self) -> tuple[float, float]:
        return value_range(map(self._volume.slice, range(self._volume.count)))
