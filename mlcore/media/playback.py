"""A copy of any film that every browser plays: blanked, silent, without tags, each frame at its own time."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import starmap
from pathlib import Path
from typing import IO

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from mlcore.masks import Picture
from mlcore.media.ahead import ahead
from mlcore.media.base import Media, Times, fitted, resized
from mlcore.media.blanking import Blanking

LONGEST_SIDE = 960
_MILLISECOND = Fraction(1, 1000)
_SMPTE_170M = 6
# Frequent keys and no reordering make stepping backwards quick.
_ENCODER = {"preset": "superfast", "crf": "24", "g": "25", "bf": "0", "x264-params": "stitchable=1"}
_MUXER = {"movflags": "+faststart", "video_track_timescale": "1000", "fflags": "+bitexact"}


def write_playback(
    media: Media,
    blanking: Blanking,
    path: Path,
    start: int = 0,
    go_on: Callable[[int], bool] = lambda done: True,
    paint: Callable[[int, Picture], Picture] = lambda time, picture: picture,
) -> int:
    """Copy frames from number `start` for as long as `go_on` allows. Returns the number of the first one left out."""
    size = fitted(media.width, media.height, LONGEST_SIDE)
    white = np.full((media.height, media.width, 3), 255, np.uint8)
    # A small pixel that draws on any blanked one is blanked.
    kept = (resized(blanking.apply(white), size) == 255) * np.uint8(255)
    durations, reformatter, done = _durations(media.times), VideoReformatter(), start
    with av.open(path, "w", format="mp4", container_options=_MUXER) as container:
        stream = container.add_stream("libx264", Fraction(1000, int(np.median(durations))), dict(_ENCODER))
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.time_base = stream.time_base = _MILLISECOND
        codec.pix_fmt, codec.colorspace, codec.color_range = "yuv420p", _SMPTE_170M, ColorRange.MPEG
        codec.thread_type = "AUTO"
        times = media.times - media.times[start]

        def write(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = int(durations[np.searchsorted(times, packet.pts or 0)])
                container.mux(packet)

        def painted(time: int, picture: Picture) -> av.VideoFrame:
            return reformatter.reformat(
                av.VideoFrame.from_numpy_buffer(paint(time, picture & kept), format="rgb24"),
                codec.width,
                codec.height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU601,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )

        pictures = media.pictures(media.times[start:], LONGEST_SIDE)
        with ahead(pictures) as decoded, ahead(starmap(painted, decoded)) as frames:
            for frame in frames:
                frame.pts, frame.time_base = int(times[done]), _MILLISECOND
                write(frame)
                done += 1
                if not go_on(done):
                    break
        write(None)
    return done


def join_playback(parts: Iterable[IO[bytes]], times: Times, path: Path) -> None:
    """Join what `write_playback` wrote in pieces, without encoding it again. Each part is closed after use."""
    stamps = zip(times.tolist(), _durations(times).tolist(), strict=True)
    with av.open(path, "w", format="mp4", container_options=_MUXER) as container:
        for file in parts:
            with file, av.open(file, "r", format="mp4") as part:
                if not container.streams:
                    stream = container.add_stream_from_template(part.streams.video[0])
                for packet in part.demux(video=0):
                    if packet.size:
                        packet.pts, packet.duration = next(stamps)
                        packet.dts, packet.stream = packet.pts, stream
                        container.mux(packet)


def _durations(times: Times) -> Times:
    steps = np.diff(times)
    return np.append(steps, steps[-1] if len(steps) else 1000)
