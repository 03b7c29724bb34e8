"""Taking one file in, and adding frames to it later."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from django.core.files import File
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from annotate.cases import footage
from annotate.cases.files import NewFiles, blanking_of, delete, new_files
from annotate.cases.models import Batch, Footage, Frame, Patient, Procedure, Recording, Specimen
from annotate.cases.services import derived, recorders
from annotate.cases.signals import frames_stored
from annotate.runtime import locks
from mlcore.errors import Refusal
from mlcore.masks import Picture
from mlcore.media import encoding
from mlcore.media.base import Media, place_on_show
from mlcore.media.film import Spacing
from mlcore.media.intake import Survey, find_blanking, survey
from mlcore.media.kinds import admit
from mlcore.media.opening import open_media
from mlcore.media.timeline import Timeline
from mlcore.media.video import Video
from mlcore.media.volume import Volume

Progress = Callable[[int, int], None]
Place = Callable[[], tuple[Procedure, Specimen | None]]


@dataclass(frozen=True)
class Intake:
    recording: Recording
    frames: list[Frame]
    created: bool


def take_in(
    *,
    path: Path,
    name: str,
    procedure: Procedure,
    batch: Batch,
    specimen: Specimen | None = None,
    progress: Progress | None = None,
) -> Intake:
    return take_in_placed(path=path, name=name, place=lambda: (procedure, specimen), batch=batch, progress=progress)


def take_in_placed(
    *, path: Path, name: str, place: Place, batch: Batch, progress: Progress | None = None, allow_grey: bool = False
) -> Intake:
    """Store a file with its chosen frames, or give back what is already there.

    Rows are written last, in one short transaction. `place` is called inside it, so a patient that it creates is not
    left behind by a file that fails.
    """
    with open_media(path) as media:
        admit(media, radiograph=batch.study.is_radiograph, allow_grey=allow_grey)
        paths = {"original": path} | ({"voxels": media.voxels} if isinstance(media, Volume) else {})
        recording = Recording(
            study=batch.study,
            batch=batch,
            source_name=name,
            file_hash=hash_files(list(paths.values())),
            moving=media.moving,
            width=media.width,
            height=media.height,
            duration_ms=int(media.times[-1]) if media.moving else 0,
            radiograph=media.radiograph,
            spacing=media.spacing,
            magnified=media.magnified,
            tags=media.tags,
        )
        with locks.meanwhile("file", recording.study_id, recording.file_hash):
            return _already_in(recording, media, place) or _store(recording, media, paths, place, progress)


def add_frame(*, recording: Recording, time_ms: int) -> Frame:
    """The frame on show at `time_ms`, stored now if it was not before."""
    times = footage.times(recording)
    time_ms = int(times[place_on_show(times, np.array([time_ms]))[0]])
    if frame := recording.frames.filter(time_ms=time_ms).first():
        return frame
    with footage.original(recording) as media:
        picture, film = media.picture(time_ms), media.film(time_ms)
    with transaction.atomic():
        # Under the lock the blanking cannot change, and nobody else is adding the same frame.
        recording = Recording.objects.select_for_update(no_key=True).get(pk=recording.pk)
        if recording.outdated:
            raise Refusal("The recording's blanking is being redone. Try again when it has been confirmed.")
        if frame := recording.frames.filter(time_ms=time_ms).first():
            return frame
        with new_files(recording) as files:
            [frame] = _save_frames(recording, [files.frame(time_ms, picture, film)])
            frames_stored.send(Frame, study=recording.study)
    return frame


def state_spacing(recording: Recording, spacing: Spacing, *, magnified: bool) -> None:
    """For a file that has none, or whose own has been calibrated since."""
    recording.spacing, recording.magnified = spacing, magnified
    recording.save(update_fields=["spacing", "magnified"])


def _already_in(recording: Recording, media: Media, place: Place) -> Intake | None:
    if known := Recording.objects.filter(study=recording.study, file_hash=recording.file_hash).first():
        if known.procedure.patient_id != _patient_at(place):
            raise _held_by(known.procedure.patient, "The same file is")
        return Intake(known, list(known.frames.order_by("time_ms")), created=False)
    # A picture saved again in another format, or one that we exported, is no new picture.
    if len(media.times) == 1 and not encoding.is_one_colour(picture := media.picture(0)):
        twins = _twins(recording, {encoding.pixel_hash(picture)})
        # A film is more than an 8-bit copy of it.
        twin = (twins.exclude(levels="") if media.radiograph and media.film(0) else twins).first()
        if twin and twin.patient_id == _patient_at(place):
            return Intake(twin.recording, [twin], created=False)
    return None


@transaction.atomic
def _patient_at(place: Place) -> int:
    """Without keeping anything that `place` creates."""
    patient_id = place()[0].patient_id
    transaction.set_rollback(True)
    return patient_id


def _store(
    recording: Recording, media: Media, paths: dict[str, Path], place: Place, progress: Progress | None
) -> Intake:
    recording.outline = recording.found_outline = find_blanking(media).outline
    if recorder := recorders.recognise(recording):
        recording.recorder, recording.outline, recording.boxes = recorder, recorder.outline, recorder.boxes
        recording.confirmed_at = timezone.now()
    with new_files(recording) as files:
        found, frames = _choose(recording, media, files, progress)
        recording.low_resolution = found.low_resolution
        for card in _title_cards(recording, media, frames):
            frames.remove(card)
            found.passed_over.append((card.time_ms, "duplicate"))
            delete(card.files)
        for field, path in paths.items():
            with path.open("rb") as file:
                setattr(recording, field, files.put(field, File(file)))
        with transaction.atomic():
            locks.until_commit("file", recording.study_id, recording.file_hash)
            if recorder and not recorders.still_stands(recorder):
                recording.recorder = recording.confirmed_at = None
            recording.procedure, recording.specimen = place()
            if recording.specimen and recording.specimen.procedure_id != recording.procedure_id:
                raise Refusal("The specimen is from another procedure than the recording.")
            recording.save()
            _save_frames(recording, frames)
            if media.moving:
                timeline = media.timeline if isinstance(media, Video) else Timeline.of_times(media.times)
                Footage.objects.create(
                    recording=recording, timeline=timeline.to_bytes(), passed_over=sorted(found.passed_over)
                )
                derived.ask_for_playback(recording)
            frames_stored.send(Frame, study=recording.study)
    return Intake(recording, frames, created=True)


def _choose(
    recording: Recording, media: Media, files: NewFiles, progress: Progress | None
) -> tuple[Survey, list[Frame]]:
    """One frame is compressed and written while the next is looked for."""
    frames: list[Future[Frame]] = []
    with ThreadPoolExecutor(1) as writer:

        def keep(time_ms: int, picture: Picture) -> None:
            if frames:
                frames[-1].result()
            frames.append(writer.submit(files.frame, time_ms, picture, media.film(time_ms)))
            if progress:
                progress(int(np.searchsorted(media.times, time_ms)), len(media.times))

        return survey(media, blanking_of(recording), keep), [frame.result() for frame in frames]


def _title_cards(recording: Recording, media: Media, frames: list[Frame]) -> list[Frame]:
    """A recorder may open or close every patient's video with the same test card, which ties nobody together."""
    ends = [frames[0], frames[-1]] if recording.moving and len(frames) > 2 else []
    return [end for end in ends if _is_title_card(recording, media, end)]


def _is_title_card(recording: Recording, media: Media, end: Frame) -> bool:
    """It is at an end of another video too, and the two share nothing beside it, as a cut from that video would."""
    if not (twin := _twins(recording, _hashes([end])).filter(recording__moving=True).first()):
        return False
    others = twin.recording.frames.exclude(source_hash__in=["", twin.source_hash]).order_by("time_ms")
    before, after = others.filter(time_ms__lt=twin.time_ms).last(), others.filter(time_ms__gt=twin.time_ms).first()
    if not (beside := before or after) or (before and after):
        return not beside
    # Containers may round a time differently.
    picture = media.picture(end.time_ms + beside.time_ms - twin.time_ms + 1)
    return encoding.pixel_hash(picture) != beside.source_hash


def _save_frames(recording: Recording, frames: list[Frame]) -> list[Frame]:
    # Merging takes this lock too, so the procedure's patient is read afresh after it.
    locks.until_commit("pixels", recording.study_id)
    patient_id = Procedure.objects.filter(pk=recording.procedure_id).values_list("patient", flat=True).first()
    if patient_id is None:
        raise Refusal("The patient was merged into another meanwhile. Import the file again under the right code.")
    if twin := _twins(recording, _hashes(frames)).exclude(patient=patient_id).first():
        raise _held_by(twin.patient, "Identical pixels are")
    for frame in frames:
        frame.recording, frame.patient_id = recording, patient_id
    return Frame.objects.bulk_create(frames, batch_size=1000)


def _hashes(frames: list[Frame]) -> set[str]:
    return {digest for frame in frames if frame.source_hash for digest in (frame.source_hash, frame.pixel_hash)}


def _twins(recording: Recording, hashes: set[str]) -> QuerySet[Frame]:
    return Frame.objects.filter(Q(source_hash__in=hashes) | Q(pixel_hash__in=hashes), study=recording.study_id)


def _held_by(patient: Patient, what: str) -> Refusal:
    return Refusal(
        f"{what} already stored under patient {patient.code}. If that is the same person under a mistyped code, merge "
        "the two."
    )


def hash_files(paths: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
