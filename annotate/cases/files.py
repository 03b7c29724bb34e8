"""A recording's files in storage.

Names follow from content, never from the source's name. So an attempt that was killed leaves nothing behind once it
has been run again.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from annotate.cases.models import Frame, Recording
from mlcore.masks import Picture
from mlcore.media import encoding
from mlcore.media.blanking import Blanking


class NewFiles:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.names: list[str] = []

    def put(self, ending: str, content: File) -> str:
        recording = self._recording
        name = f"recordings/{recording.study_id}/{recording.file_hash[:2]}/{recording.file_hash}-{ending}"
        self.names.append(name)
        default_storage.delete(name)
        return default_storage.save(name, content)

    def paint(self, frame: Frame, source: Picture) -> None:
        """Give the frame the blanked pixels of `source`. Files that are already right are left alone."""
        blanking = blanking_of(self._recording)
        picture = blanking.apply(source)
        digest = encoding.pixel_hash(picture)
        frame.crop = list(blanking.crop(frame.width, frame.height))
        if digest != frame.pixel_hash:
            stem = f"{frame.time_ms}-{digest[:12]}"
            frame.pixel_hash = digest
            frame.picture = self.put(f"{stem}.png", ContentFile(encoding.png(picture)))
            frame.thumbnail = self.put(f"{stem}.jpg", ContentFile(encoding.jpeg(picture)))

    def frame(self, time_ms: int, source: Picture) -> Frame:
        """A new frame, with its files stored and its row still to save."""
        recording = self._recording
        frame = Frame(
            study_id=recording.study_id,
            recording=recording,
            time_ms=time_ms,
            width=recording.width,
            height=recording.height,
            source_hash="" if encoding.is_one_colour(source) else encoding.pixel_hash(source),
        )
        self.paint(frame, source)
        return frame


@contextmanager
def new_files(recording: Recording) -> Iterator[NewFiles]:
    """Files put inside the block are deleted again if it fails."""
    files = NewFiles(recording)
    try:
        yield files
    except BaseException:
        delete(files.names)
        raise


def blanking_of(recording: Recording) -> Blanking:
    return Blanking.of(recording.outline, recording.boxes)


def delete(names: Iterable[object]) -> None:
    for name in filter(None, names):
        default_storage.delete(str(name))


def delete_on_commit(names: Iterable[object]) -> None:
    transaction.on_commit(partial(delete, list(names)))
