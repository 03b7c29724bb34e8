"""The one way to open a file of pictures. Its content decides how, never its name."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from mlcore.errors import Refusal
from mlcore.media import analyze, limits
from mlcore.media.base import Media
from mlcore.media.stills import Stills, is_still
from mlcore.media.timeline import Timeline
from mlcore.media.video import START_BYTES, Video, container_format
from mlcore.media.volume import Volume

_DICOMDIR_CLASS = b"1.2.840.10008.1.3.10"
_UNSUPPORTED = (
    "This is not a supported video or picture. Use MP4, MOV, AVI, MPG, MKV, WMV, JPEG, PNG, BMP, TIFF, DICOM "
    "or ANALYZE 7.5."
)


def looks_like_media(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(START_BYTES)
    if _is_dicom(start):
        return _DICOMDIR_CLASS not in start
    return is_still(start) or container_format(start) is not None or analyze.recognises(path)


@contextmanager
def open_media(source: Path | BinaryIO, timeline: Timeline | None = None) -> Iterator[Media]:
    """Open a path, or a seekable file. ANALYZE needs the path of its header, with the .img file beside it."""
    with ExitStack() as stack:
        file = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
        file.seek(0, 2)
        limits.check_bytes(file.tell())
        file.seek(0)
        start = file.read(START_BYTES)
        file.seek(0)
        media: Media
        if _is_dicom(start):
            # pydicom and its decoders take a while to load, and most processes never meet DICOM.
            from mlcore.media.dicom import open_dicom

            media = open_dicom(file, timeline)
        elif is_still(start):
            media = Stills(file)
        elif container_format(start):
            media = Video(file, timeline)
        elif isinstance(source, Path) and analyze.recognises(source):
            media = Volume(source)
        else:
            raise Refusal(_UNSUPPORTED)
        if isinstance(media, Video):
            stack.callback(media.close)
        yield media


def _is_dicom(start: bytes) -> bool:
    # Old files have no preamble and begin with a low element of the meta or the identification group.
    return start[128:132] == b"DICM" or (start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0" and start[2] <= 0x18)
