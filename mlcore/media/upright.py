"""Decoded frames as a player shows them: progressive, with square pixels, the right way up."""

from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc, VideoReformatter

from mlcore.masks import Picture

_UNSTATED = (2, 3)
"""Unspecified and reserved, among colour tags."""


class Upright:
    def __init__(self, first: av.VideoFrame, pixel_shape: Fraction | None) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        self._mirrored, self._upside_down = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        size = round(first.width * (pixel_shape or 1)), first.height
        self.width, self.height = size[::-1] if self._transposed else size
        self._reformatter, self._colours = VideoReformatter(), _colour_options(first)

    def __call__(self, frame: av.VideoFrame, size: tuple[int, int]) -> Picture:
        width, height = size[::-1] if self._transposed else size
        if frame.interlaced_frame:
            frame = _top_field(frame)
        picture: np.ndarray = self._reformatter.reformat(
            frame, width, height, "rgb24", threads=1, **self._colours
        ).to_ndarray()
        if self._transposed:
            picture = cv2.transpose(picture)
        if self._mirrored:
            picture = cv2.flip(picture, 1)
        if self._upside_down:
            picture = cv2.flip(picture, 0)
        return np.ascontiguousarray(picture, np.uint8)


def _colour_options(first: av.VideoFrame) -> dict[str, Any]:
    """Colour tells stones apart, and left alone FFmpeg would dull the reds of both untagged HD and wide-gamut video."""
    if first.color_primaries == ColorPrimaries.BT2020 and first.color_trc not in _UNSTATED:
        return {"dst_color_primaries": ColorPrimaries.BT709, "dst_color_trc": ColorTrc.BT709}
    is_hd = first.width >= 1280 or first.height >= 720
    return {"src_colorspace": Colorspace.ITU709} if is_hd and first.colorspace in _UNSTATED else {}


def _top_field(frame: av.VideoFrame) -> av.VideoFrame:
    """One field is one instant. Deinterlacers that mix neighbouring frames would move the edges being traced."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()
