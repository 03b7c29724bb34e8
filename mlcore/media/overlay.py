"""Drawing a model's answers: outlines that follow a film between the frames that it looked at, and heat maps."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from mlcore import masks
from mlcore.masks import Picture
from mlcore.media.base import Times, fitted, place_on_show, resized, shrunk

MARK = "Research output"
LOOK_EVERY_MS = 500
MOST_LOOKS = 2400
"""A video of over 20 minutes is looked at less often."""
_WORKING_SIDE = 320
_LEAST_SIDE = 32
"""Optical flow fails on anything smaller."""
_FRACTION_BITS = 4


def look_times(times: Times) -> Times:
    step = max(LOOK_EVERY_MS, int(times[-1]) // MOST_LOOKS + 1)
    return times[np.unique(place_on_show(times, np.arange(0, times[-1] + 1, step)))]


class Overlay:
    """Paints a film's frames, which must come in order and start at a look."""

    def __init__(
        self,
        looks: Mapping[int, Sequence[tuple[str, str]]],
        captions: Sequence[tuple[int, str]],
        width: int,
        height: int,
    ) -> None:
        """`looks` has colours and counts by time. Each of the rising `captions` shows from its time on."""
        self._looks, self._captions, self._frame_size = looks, captions, (height, width)
        across, down = (max(side, _LEAST_SIDE) for side in fitted(width, height, _WORKING_SIDE))
        self._size = across, down
        self._grid = np.dstack(np.meshgrid(np.arange(across), np.arange(down))).astype(np.float32)
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._layers: list[tuple[str, NDArray]] = []
        self._previous: NDArray = np.zeros((down, across), np.uint8)

    def paint(self, time_ms: int, picture: Picture) -> Picture:
        """Draws on the picture, which may be smaller than the frame, and returns it."""
        grey = resized(np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8), self._size)
        if time_ms in self._looks:
            self._layers = [
                (colour, resized(masks.decode(counts, *self._frame_size).astype(np.uint8, order="C") * 255, self._size))
                for colour, counts in self._looks[time_ms]
            ]
        elif self._layers:
            sources = self._grid + self._flow.calc(grey, self._previous, np.empty(0))
            across, down = cv2.split(sources)
            self._layers = [(colour, cv2.remap(each, across, down, cv2.INTER_LINEAR)) for colour, each in self._layers]
        self._previous = grey
        scale = np.array(picture.shape[1::-1]) / self._size
        for colour, layer in self._layers:
            loops, _ = cv2.findContours((layer > 127).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_L1)
            points = [(((loop + 0.5) * scale - 0.5) * 2**_FRACTION_BITS).astype(np.int32) for loop in loops]
            cv2.polylines(picture, points, True, ImageColor.getrgb(colour), 2, cv2.LINE_AA, _FRACTION_BITS)
        shown = bisect_right(self._captions, time_ms, key=lambda caption: caption[0])
        for line, text in enumerate([MARK, self._captions[shown - 1][1]] if shown else [MARK]):
            _write(picture, text, line)
        return picture


def heat_png(heat: NDArray[np.float32]) -> bytes:
    """Values from 0 to 1, (height, width), as a small picture to lay over the frame. It is clear where they are low."""
    levels = shrunk((heat * 255).astype(np.uint8), _WORKING_SIDE)
    opacity = np.minimum(levels * 2.0, 200).astype(np.uint8)
    return cv2.imencode(".png", np.dstack([cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS), opacity]))[1].tobytes()


def _write(picture: Picture, text: str, line: int) -> None:
    size = max(0.4, picture.shape[1] / 1400)
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    top, margin = line * round(36 * size), round(8 * size)
    picture[top : top + height + below + 2 * margin, : width + 2 * margin] = 0
    cv2.putText(
        picture, text, (margin, top + margin + height), cv2.FONT_HERSHEY_SIMPLEX, size, (255,) * 3, 1, cv2.LINE_AA
    )
