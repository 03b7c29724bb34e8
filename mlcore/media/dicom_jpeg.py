"""A pydicom plug-in that has FFmpeg decode lossless and 12-bit JPEG.

Of the plug-ins that pydicom offers for them, one is under the GPL and the other ends the process on a damaged file.
"""

import av
import numpy as np
from pydicom import pixels, uid
from pydicom.pixels.decoders.base import DecodeRunner
from pydicom.pixels.utils import _get_jpg_parameters

from mlcore.media import limits

NAME = "ffmpeg"
_SYNTAXES = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)


def is_available(syntax: str) -> bool:
    return syntax in _SYNTAXES


def decode(source: bytes, runner: DecodeRunner) -> bytes:
    codec = av.CodecContext.create("mjpeg", "r")
    codec.options = {"max_pixels": str(limits.PIXELS), "err_detect": "explode"}
    [frame] = codec.decode(av.Packet(source))
    assert isinstance(frame, av.VideoFrame)
    if runner.samples_per_pixel == 1:
        values = frame.to_ndarray()
    else:
        runner.set_option("planar_configuration", 0)
        values = frame.to_ndarray(format="rgb24" if frame.format.is_rgb else "yuv444p", channel_last=True)
    # FFmpeg moves the samples to the top of the word.
    spare_bits = 8 * values.itemsize - _get_jpg_parameters(source)["precision"]
    runner.set_option("bits_allocated", 8 * values.itemsize)
    return np.right_shift(values, spare_bits).tobytes()


for _syntax in _SYNTAXES:
    pixels.get_decoder(_syntax).add_plugin(NAME, (__name__, "decode"))
