"""Reading a recording's original, for the frames that were not stored."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.files.storage import default_storage

from annotate.cases.files import blanking_of
from annotate.cases.models import Footage, Recording
from mlcore.masks import Picture
from mlcore.media.base import Media, Times, slice_times
from mlcore.media.opening import open_media
from mlcore.media.timeline import Timeline


@contextmanager
def original(recording: Recording) -> Iterator[Media]:
    """Not blanked: never show these pictures to anyone but an admin."""
    if recording.voxels:
        with TemporaryDirectory() as folder:
            for stored, name in ((recording.original, "volume.hdr"), (recording.voxels, "volume.img")):
                with default_storage.open(str(stored)) as source, Path(folder, name).open("wb") as target:
                    shutil.copyfileobj(source, target)
            with open_media(Path(folder, "volume.hdr")) as media:
                media.radiograph = recording.radiograph
                yield media
    else:
        stored_file: Any = default_storage.open(str(recording.original))
        with stored_file, open_media(stored_file.file, _timeline(recording) if recording.moving else None) as media:
            media.radiograph = recording.radiograph
            yield media


def times(recording: Recording) -> Times:
    return _timeline(recording).times if recording.moving else slice_times(recording.frames.count())


def pictures(recording: Recording, times: Iterable[int]) -> Iterator[tuple[int, Picture]]:
    """The blanked frames on show at `times`, in rising order."""
    blanking = blanking_of(recording)
    with original(recording) as media:
        for time, picture in media.pictures(times):
            yield time, blanking.apply(picture)


def _timeline(recording: Recording) -> Timeline:
    return Timeline.from_bytes(bytes(Footage.objects.values_list("timeline", flat=True).get(recording=recording)))
