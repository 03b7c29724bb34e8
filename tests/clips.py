"""Small clips in which every frame shows its own number."""

from fractions import Fraction

import av
import numpy as np

BITS = 8


def numbered(number, width=128, height=96):
    """The number in binary as a row of bars, over a red patch that marks the upper left of the lower half."""
    picture = np.full((height, width, 3), 90, np.uint8)
    picture[: height // 2] = np.where(number >> (np.arange(width) * BITS // width) & 1, 230, 20)[:, None]
    picture[height // 2 : height * 3 // 4, : width // 4] = (220, 30, 30)
    return picture


def number_in(picture):
    height, width = picture.shape[:2]
    red, green, _ = picture[height * 5 // 8, width // 8].astype(int)
    assert red > 180 and green < 70, "the picture is not upright"
    return sum(1 << bit for bit in range(BITS) if picture[height // 4, (2 * bit + 1) * width // (2 * BITS), 1] > 128)


def write_clip(path, pictures, codec="libx264", *, times=None, options=None, prepare=None, form=None, sound=False):
    """Frames at `times` in milliseconds, or at 25 a second. `prepare(stream)` may set tags before the first frame."""
    with av.open(str(path), "w", format=form) as container:
        container.metadata["title"] = "SECRET NAME"
        stream = container.add_stream(codec, rate=25, options=dict(options or {}))
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.time_base = Fraction(1, 1000 if times else 25)
        stream.codec_context.thread_count = 1
        if prepare:
            prepare(stream)
        if sound:
            audio = container.add_stream("aac", rate=8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), format="fltp", layout="mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio.encode(silence) + audio.encode(None))
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts, frame.time_base = times[number] if times else number, stream.codec_context.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
