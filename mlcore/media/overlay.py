"""Drawing a model's answers: outlines that follow a film between the frames that it looked at, and heat maps."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from mlcore import masks
from mlcore.masks import Picture
from mlcore.media.base import fitted, resized, shrunk

MARK = "Research output"
_WORKING_SIDE = 320
_LEAST_SIDE = 32
"""Optical flow fails on anything smaller."""
_FRACTION_BITS = 4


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
        if time_ms in self._looks:
            self._layers = [(colour, self._small(counts)) for colour, counts in self._looks[time_ms]]
        if self._layers:
            grey = cv2.cvtColor(cv2.resize(picture, self._size), cv2.COLOR_RGB2GRAY)
            if time_ms not in self._looks:
                across, down = cv2.split(self._grid + self._flow.calc(grey, self._previous, np.empty(0)))
                self._layers = [(name, cv2.remap(each, across, down, cv2.INTER_LINEAR)) for name, each in self._layers]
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

    def _small(self, counts: str) -> NDArray[np.uint8]:
        # A decoded mask lies column by column, and is far quicker to turn round once it is small.
        columns = masks.decode(counts, *self._frame_size).T.view(np.uint8) * np.uint8(255)
        return np.ascontiguousarray(resized(columns, (self._size[1], self._size[0])).T)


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
