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
from django.db import connection, transaction

from annotate.cases.models import Frame, Recording
from annotate.runtime import outages
from mlcore.masks import Picture
from mlcore.media import encoding
from mlcore.media.base import shrunk
from mlcore.media.blanking import Blanking
from mlcore.media.film import Film, equalised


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

    def paint(self, frame: Frame, source: Picture, film: Film | None) -> None:
        """Give the frame the blanked pixels of `source` and its `film`. Files that are already right are left alone."""
        blanking = blanking_of(self._recording)
        picture = blanking.apply(source)
        digest = encoding.pixel_hash(picture)
        frame.crop = list(blanking.crop(frame.width, frame.height))
        is_radiograph, stem = self._recording.radiograph, f"{frame.time_ms}-{digest[:12]}"
        if digest != frame.pixel_hash:
            frame.pixel_hash = digest
            frame.picture = self.put(f"{stem}.png", ContentFile(encoding.png(picture, grey=is_radiograph)))
            if not (film and is_radiograph):
                frame.thumbnail = self.put(f"{stem}.jpg", ContentFile(encoding.jpeg(picture)))
        if film and is_radiograph:
            self._keep_depth(frame, blanking.apply_to_film(film))

    def _keep_depth(self, frame: Frame, film: Film) -> None:
        """A box over text that the window hides changes the film, though not its picture."""
        stem = f"{frame.time_ms}-levels-{encoding.pixel_hash(film.levels)[:12]}"
        if not str(frame.levels).endswith(f"{stem}.png"):
            frame.levels = self.put(f"{stem}.png", ContentFile(film.png()))
            # Equalised, so that the admin who confirms a batch sees such text too.
            small = equalised(shrunk(film.levels, encoding.THUMBNAIL_SIDE))
            frame.thumbnail = self.put(f"{stem}.jpg", ContentFile(encoding.jpeg(small)))

    def frame(self, time_ms: int, source: Picture, film: Film | None) -> Frame:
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
        self.paint(frame, source, film)
        return frame


@contextmanager
def new_files(recording: Recording) -> Iterator[NewFiles]:
    """Files put inside the block are deleted again if it fails."""
    files = NewFiles(recording)
    try:
        yield files
    except BaseException as error:
        # Ctrl-C or a lost connection may come after the commit, and then rows name these files.
        if outages.cause(error) != outages.DATABASE_AWAY:
            delete(set(files.names) - (set() if connection.in_atomic_block else _in_use(recording)))
        raise


def _in_use(recording: Recording) -> set[str]:
    stored = Recording.objects.filter(study=recording.study_id, file_hash=recording.file_hash)
    rows = [*stored.values_list("original", "voxels", "footage__playback")]
    rows += Frame.objects.filter(recording__in=stored).values_list("picture", "thumbnail", "levels")
    rows += filter(None, stored.values_list("footage__parts", flat=True))
    return {name for row in rows for name in row}


def blanking_of(recording: Recording) -> Blanking:
    return Blanking.of(recording.outline, recording.boxes)


def delete(names: Iterable[object]) -> None:
    for name in filter(None, names):
        default_storage.delete(str(name))


def delete_on_commit(names: Iterable[object]) -> None:
    transaction.on_commit(partial(delete, list(names)))
