"""Everything that is made from an original and its blanking: pictures, playback copies, embeddings and exports."""

import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from annotate.accounts.models import User
from annotate.cases import footage
from annotate.cases.files import blanking_of, delete, delete_on_commit, new_files
from annotate.cases.models import Footage, Frame, Recorder, Recording
from annotate.cases.signals import blanking_changed, frames_stored, repainted
from annotate.jobs.models import Job
from annotate.jobs.running import Run
from annotate.jobs.services import JobKind, enqueue
from annotate.studies.models import Study
from mlcore.errors import Refusal
from mlcore.media.blanking import Blanking
from mlcore.media.intake import is_low_resolution
from mlcore.media.playback import join_playback, write_playback

REDO = JobKind("Redo the blanking", f"{__name__}.redo_pictures", Job.Queue.MEDIA, priority=15)
PLAYBACK = JobKind("Make a playback copy", f"{__name__}.make_playback", Job.Queue.MEDIA, priority=-5)
_AWAITED = 1
SECONDS_PER_PART = 20.0
"""A long video's copy is made in parts, so that imports and embedding get their turn in between."""


def ask_for_playback(recording: Recording) -> Job:
    return enqueue(PLAYBACK, study=recording.study, recording=recording.pk)


def hurry_playback(recording: Recording) -> None:
    """Somebody is waiting for this copy, so it goes ahead of embedding, which can take hours."""
    jobs = recording.study.jobs.unfinished().filter(handler=PLAYBACK.handler, arguments__recording=recording.pk)
    jobs.update(priority=_AWAITED)


def resume(recording: Recording) -> Job:
    """Ask again for whatever a failed or cancelled job left undone."""
    return enqueue(REDO, study=recording.study) if recording.outdated else ask_for_playback(recording)


def latest_job(recording: Recording) -> Job | None:
    """The job that the recording is waiting for, if it is waiting."""
    jobs = recording.study.jobs.order_by("pk")
    if recording.outdated:
        return jobs.filter(handler=REDO.handler).last()
    if recording.moving and not recording.footage.playback:
        return jobs.filter(handler=PLAYBACK.handler, arguments__recording=recording.pk).last()
    return None


def redo(study: Study, changes: Mapping[Recording, Blanking], *, recorder: Recorder | None, user: User | None) -> Job:
    """Hide locked recordings and give them new blanking. With a `recorder`, they are confirmed once redone."""
    for recording, blanking in changes.items():
        recording.outline, recording.boxes, recording.recorder = blanking.outline, blanking.boxes, recorder
        recording.low_resolution = is_low_resolution(blanking, recording.width, recording.height)
        recording.outdated, recording.confirmed_at = True, None
    fields = ["outline", "boxes", "recorder", "low_resolution", "outdated", "confirmed_at"]
    Recording.objects.bulk_update(changes, fields, batch_size=200)
    copies = Footage.objects.filter(recording__in=[recording for recording in changes if recording.moving])
    delete_on_commit(name for playback, parts in copies.values_list("playback", "parts") for name in (playback, *parts))
    copies.update(playback="", parts=[], frames_copied=0)
    blanking_changed.send(Recording, recordings=list(changes))
    return enqueue(REDO, study=study, by=user)


def redo_pictures(run: Run) -> None:
    """One recording that cannot be redone stays hidden, and does not hold up the others."""
    outdated, causes = list(run.job.study.recordings.filter(outdated=True).values_list("pk", flat=True)), []
    for done, pk in enumerate(outdated):
        try:
            _repaint(Recording.objects.get(pk=pk), run, done, len(outdated))
        except FileNotFoundError:
            causes.append(f"The original of recording {pk} is missing from storage.")
        except Refusal as refusal:
            causes.append(f"Recording {pk}: {refusal}")
    frames_stored.send(Frame, study=run.job.study)
    if causes:
        raise Refusal(" ".join(causes[:5]))


def make_playback(run: Run) -> None:
    recording = Recording.objects.filter(pk=run.job.arguments["recording"], footage__playback="").first()
    if recording is None:
        return
    parts, start = Footage.objects.values_list("parts", "frames_copied").get(recording=recording)
    with TemporaryDirectory() as folder, footage.original(recording) as media, new_files(recording) as files:
        path, total, deadline = Path(folder, "copy.mp4"), len(media.times), time.monotonic() + SECONDS_PER_PART

        def store() -> str:
            with path.open("rb") as file:
                return files.put(f"{uuid4().hex}.mp4", File(file))

        def go_on(done: int) -> bool:
            run.progress(done, total)
            return time.monotonic() < deadline

        copied = write_playback(media, blanking_of(recording), path, start, go_on)
        parts, playback = [*parts, store()], ""
        if copied == total:
            join_playback((default_storage.open(name) for name in parts), media.times, path)
            playback = store()
        with run.finishing():
            row = Footage.objects.filter(recording=recording, frames_copied=start)
            if not (_is_current(recording) and row.exists()):
                delete_on_commit(files.names)
                ask_for_playback(recording)
            elif playback:
                row.update(playback=playback, parts=[], frames_copied=copied)
                delete_on_commit(parts)
            else:
                row.update(parts=parts, frames_copied=copied)
                ask_for_playback(recording)
                if Job.objects.filter(pk=run.job.pk, priority=_AWAITED).exists():
                    hurry_playback(recording)


def _repaint(recording: Recording, run: Run, done: int, total: int) -> None:
    frames = {frame.time_ms: frame for frame in recording.frames.defer("vector")}
    old_files = {file for frame in frames.values() for file in frame.files}
    with new_files(recording) as files:
        with footage.original(recording) as media:
            for time_ms, picture in media.pictures(frames):
                run.progress(done, total)
                files.paint(frames[time_ms], picture, media.film(time_ms))
        with transaction.atomic():
            if not _is_current(recording):
                # It was adjusted again meanwhile, which queued another run.
                delete(files.names)
                return
            fields = ["picture", "thumbnail", "levels", "pixel_hash", "crop"]
            Frame.objects.bulk_update(frames.values(), fields, batch_size=200)
            repainted.send(Frame, frames=recording.frames.all())
            delete_on_commit(old_files - {file for new in frames.values() for file in new.files})
            row = Recording.objects.filter(pk=recording.pk)
            row.update(outdated=False)
            row.filter(recorder__isnull=False).update(confirmed_at=timezone.now())
            if recording.moving:
                ask_for_playback(recording)


def _is_current(recording: Recording) -> bool:
    """Whether its blanking is still the one that was read. It then stays so until the caller commits."""
    stored = Recording.objects.select_for_update(no_key=True).get(pk=recording.pk)
    return blanking_of(stored) == blanking_of(recording)
