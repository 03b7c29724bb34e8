"""A copy of any film that every browser plays: blanked, silent, without tags, each frame at its own time."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from mlcore.media.base import Media, fitted, resized
from mlcore.media.blanking import Blanking

LONGEST_SIDE = 960
_MILLISECOND = Fraction(1, 1000)
_SMPTE_170M = 6
# Frequent keys and no reordering make stepping backwards quick.
_ENCODER = {"preset": "superfast", "crf": "24", "g": "25", "bf": "0"}
_MUXER = {"movflags": "+faststart", "video_track_timescale": "1000", "fflags": "+bitexact"}


def write_playback(
    media: Media, blanking: Blanking, path: Path, progress: Callable[[int, int], None] = lambda done, total: None
) -> None:
    size = fitted(media.width, media.height, LONGEST_SIDE)
    white = np.full((media.height, media.width, 3), 255, np.uint8)
    # A small pixel that draws on any blanked one is blanked.
    kept = (resized(blanking.apply(white), size) == 255) * np.uint8(255)
    steps = np.diff(media.times).tolist()
    durations = dict(zip(media.times.tolist(), [*steps, steps[-1] if steps else 1000], strict=True))
    reformatter = VideoReformatter()
    with av.open(path, "w", format="mp4", container_options=_MUXER) as container:
        rate = Fraction(1000, int(np.median(list(durations.values()))))
        stream = container.add_stream("libx264", rate=rate, options=dict(_ENCODER))
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.time_base = stream.time_base = _MILLISECOND
        codec.pix_fmt, codec.colorspace, codec.color_range = "yuv420p", _SMPTE_170M, ColorRange.MPEG
        codec.thread_type = "AUTO"

        def write(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = durations[packet.pts]
                container.mux(packet)

        for done, (time, picture) in enumerate(media.pictures(media.times, LONGEST_SIDE)):
            frame = av.VideoFrame.from_numpy_buffer(picture & kept, format="rgb24")
            frame = reformatter.reformat(
                frame, codec.width, codec.height, "yuv420p", dst_colorspace="ITU601", dst_color_range="MPEG", threads=1
            )
            frame.pts, frame.time_base = time, _MILLISECOND
            write(frame)
            progress(done, len(durations))
        write(None)
