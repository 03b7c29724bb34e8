"""Decoded frames as a player shows them: progressive, with square pixels, the right way up."""

from fractions import Fraction
from functools import cache
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc, Interpolation, VideoReformatter
from PIL import Image, ImageFilter

from mlcore.masks import Picture

_UNSTATED = (2, 3)
"""Unspecified and reserved, among colour tags."""
_HIGH_DYNAMIC_RANGE = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
_TABLE_SIDE = 65


class Upright:
    def __init__(self, first: av.VideoFrame, pixel_shape: Fraction | None) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        self._mirrored, self._upside_down = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        size = round(first.width * (pixel_shape or 1)), first.height
        self.width, self.height = size[::-1] if self._transposed else size
        self._reformatter, self._wide_curve = VideoReformatter(), 0
        self._options: dict[str, Any] = {"threads": 1}
        # Colour tells stones apart, and left alone FFmpeg would dull the reds of both untagged HD and wide-gamut video.
        if first.colorspace in _UNSTATED and (first.width >= 1280 or first.height >= 720):
            self._options["src_colorspace"] = Colorspace.ITU709
        if first.color_primaries == ColorPrimaries.BT2020:
            self._wide_curve = first.color_trc if first.color_trc in _HIGH_DYNAMIC_RANGE else ColorTrc.BT709
            # Without this, FFmpeg rounds each channel down.
            self._options["interpolation"] = Interpolation.BILINEAR | Interpolation.FULL_CHR_H_INT

    def __call__(self, frame: av.VideoFrame, size: tuple[int, int]) -> Picture:
        width, height = size[::-1] if self._transposed else size
        if frame.interlaced_frame:
            frame = _top_field(frame)
        picture: np.ndarray = self._reformatter.reformat(frame, width, height, "rgb24", **self._options).to_ndarray()
        if self._wide_curve:
            picture = np.array(Image.fromarray(picture).filter(_out_of_bt2020(self._wide_curve)))
        if self._transposed:
            picture = cv2.transpose(picture)
        if self._mirrored:
            picture = cv2.flip(picture, 1)
        if self._upside_down:
            picture = cv2.flip(picture, 0)
        return np.ascontiguousarray(picture, np.uint8)


@cache
def _out_of_bt2020(curve: int) -> ImageFilter.Color3DLUT:
    """FFmpeg's conversion as a table. FFmpeg would spend seconds on its own anew for each file and picture size."""
    steps = np.linspace(0, 65535, _TABLE_SIDE).round().astype(np.uint16)
    blue, green, red = np.meshgrid(steps, steps, steps, indexing="ij")
    colours = av.VideoFrame.from_ndarray(np.stack([red, green, blue], -1).reshape(_TABLE_SIDE, -1, 3), "rgb48le")
    colours.color_primaries, colours.color_trc = ColorPrimaries.BT2020, curve
    shown = colours.reformat(dst_color_primaries=ColorPrimaries.BT709, dst_color_trc=ColorTrc.BT709, threads=1)
    return ImageFilter.Color3DLUT(_TABLE_SIDE, shown.to_ndarray().ravel() / np.float32(65535))


def _top_field(frame: av.VideoFrame) -> av.VideoFrame:
    """One field is one instant. Deinterlacers that mix neighbouring frames would move the edges being traced."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()
