"""What every opened file offers, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore.masks import Picture
from mlcore.media.film import Film, Spacing, coloured

Times = NDArray[np.int64]
"""Presentation times in whole milliseconds from the first frame shown, strictly rising."""

Depth = TypeVar("Depth", bound=np.integer)

SLICE_MS = 1000


class Media(ABC):
    """Upright RGB pictures of one size, named by presentation time."""

    width: int
    height: int
    times: Times
    tags: dict[str, str]
    """Facts about the device and the encoding, from an allow-list."""
    moving = False
    """Whether these are frames of a film, to choose from, and not stills that are all kept."""
    radiograph = False
    """Whether it is taken as one: plain grey, and with no scope's field."""
    spacing: Spacing | None = None
    magnified = False
    """Whether the spacing is the detector's, on which things look larger than they are."""

    @property
    def cheap_times(self) -> Times:
        """The frames that decode without any other."""
        return self.times

    def pictures(self, times: Iterable[int], longest: int | None = None) -> Iterator[tuple[int, Picture]]:
        """The frames on show at `times`, each once, in rising order, with their own times.

        With `longest`, pictures are shrunk so that neither side exceeds it.
        """
        places = np.unique(place_on_show(self.times, np.fromiter(times, np.int64)))
        pictures = self._read(places, fitted(self.width, self.height, longest))
        if self.radiograph:
            pictures = (coloured(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)) for picture in pictures)
        return zip(self.times[places].tolist(), pictures, strict=True)

    def picture(self, time_ms: int) -> Picture:
        [(_, picture)] = self.pictures([time_ms])
        return picture

    def film(self, time_ms: int) -> Film | None:
        """The full depth of the frame on show, if it is grey and has more than its picture shows."""
        film = self._film(int(place_on_show(self.times, np.array([time_ms]))[0]))
        return film if film and film.is_deep else None

    def _film(self, place: int) -> Film | None:
        return None

    @abstractmethod
    def _read(self, places: NDArray[np.intp], size: tuple[int, int]) -> Iterator[Picture]:
        """One picture of `size` (width, height) for each of the rising places in `times`."""


def place_on_show(times: Times, moments: Times) -> NDArray[np.intp]:
    return np.maximum(np.searchsorted(times, moments, side="right") - 1, 0)


def slice_times(count: int) -> Times:
    return np.arange(count, dtype=np.int64) * SLICE_MS


def spread(times: Times, count: int) -> Times:
    """At most `count` of the times, evenly spaced."""
    return times if len(times) <= count else times[((np.arange(count) + 0.5) * len(times) / count).astype(int)]


def rising(times: Times) -> Times:
    """Sorted times, with those that share a millisecond moved apart."""
    steps = np.arange(len(times))
    return np.maximum.accumulate(times - steps) + steps


def fitted(width: int, height: int, longest: int | None) -> tuple[int, int]:
    scale = min(1, longest / max(width, height)) if longest else 1
    return max(1, round(width * scale)), max(1, round(height * scale))


def resized(picture: NDArray[Depth], size: tuple[int, int]) -> NDArray[Depth]:
    if picture.shape[1::-1] == size:
        return picture
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), picture.dtype)


def shrunk(picture: NDArray[Depth], longest: int) -> NDArray[Depth]:
    return resized(picture, fitted(picture.shape[1], picture.shape[0], longest))


def to_picture(values: NDArray, black: float, white: float) -> Picture:
    """RGB values of any depth as a picture in which `black` is 0 and `white` is 255."""
    if values.dtype != np.uint8 or (black, white) != (0, 255):
        scaled = (values.astype(np.float32) - black) * np.float32(255 / ((white - black) or 1))
        values = np.rint(np.nan_to_num(scaled).clip(0, 255)).astype(np.uint8)
    return np.ascontiguousarray(values)


def value_range(many: Iterable[NDArray]) -> tuple[float, float]:
    """The black and white of pictures that come with no window."""
    ends: list[float] = []
    for values in many:
        if values.dtype == np.uint8:
            return 0, 255
        if (finite := values[np.isfinite(values)] if values.dtype.kind == "f" else values).size:
            ends += float(finite.min()), float(finite.max())
    return (min(ends), max(ends)) if ends else (0, 1)
