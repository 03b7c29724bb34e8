"""Decoded frames as a player shows them: progressive, with square pixels, the right way up."""

from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from mlcore.masks import Picture


class Upright:
    def __init__(self, first: av.VideoFrame, pixel_shape: Fraction | None) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        self._mirrored, self._upside_down = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        size = round(first.width * (pixel_shape or 1)), first.height
        self.width, self.height = size[::-1] if self._transposed else size
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame, size: tuple[int, int]) -> Picture:
        width, height = size[::-1] if self._transposed else size
        if frame.interlaced_frame:
            frame = _top_field(frame)
        picture: np.ndarray = self._reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
        if self._transposed:
            picture = cv2.transpose(picture)
        if self._mirrored:
            picture = cv2.flip(picture, 1)
        if self._upside_down:
            picture = cv2.flip(picture, 0)
        return np.ascontiguousarray(picture, np.uint8)


def _top_field(frame: av.VideoFrame) -> av.VideoFrame:
    """One field is one instant. Deinterlacers that mix neighbouring frames would move the edges being traced."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()
