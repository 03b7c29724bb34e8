"""Confirming and adjusting what is blanked."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.files import blanking_of
from annotate.cases.models import Batch, Recorder, Recording
from annotate.cases.services import derived, recorders
from annotate.jobs.models import Job
from mlcore.errors import Refusal
from mlcore.media.blanking import Blanking

REACHES = {
    "recording": "This recording",
    "batch": "Every file of this size in the batch",
    "study": "Every file of this size in the study",
}
MOST_POINTS = 200
MOST_BOXES = 50


@transaction.atomic
def confirm_blanking(*, recordings: QuerySet[Recording], user: User | None) -> int:
    """Show recordings to the whole study, except those whose pictures are being redone. Returns how many."""
    waiting = recordings.filter(confirmed_at=None, outdated=False)
    for batch in Batch.objects.filter(pk__in=waiting.values("batch")):
        audit.record("confirmed blanking", batch, by=user, study_id=batch.study_id)
    return waiting.update(confirmed_at=Now())


@transaction.atomic
def adjust_blanking(*, recording: Recording, blanking: Blanking, reach: str = "recording", user: User | None) -> Job:
    """Change the blanking and hide the recordings until their pictures are redone and confirmed again.

    Others within `reach` gain the boxes, and take the field only if it was changed: each has its own until then.
    """
    _check(blanking, recording.width, recording.height)
    if recording.radiograph and blanking.outline:
        raise Refusal("A radiograph has no scope's field. Cover its text with boxes.")
    alike = recording.study.recordings.filter(width=recording.width, height=recording.height)
    within = {"recording": alike.filter(pk=recording.pk), "batch": alike.filter(batch=recording.batch_id)}
    field_changed = blanking.outline != blanking_of(recording).outline
    changes = {}
    for other in within.get(reach, alike).select_for_update(no_key=True).order_by("pk"):
        before = blanking_of(other)
        outline = blanking.outline if field_changed else before.outline
        after = (
            blanking if other == recording else Blanking(outline, tuple(dict.fromkeys(before.boxes + blanking.boxes)))
        )
        if after != before:
            changes[other] = after
    # A recorder whose blanking had to be changed must not confirm any more files.
    Recorder.objects.filter(pk__in={other.recorder_id for other in changes if other.recorder_id}).delete()
    audit.record("adjusted blanking", recording, by=user, study_id=recording.study_id)
    return derived.redo(recording.study, changes, recorder=None, user=user)


@transaction.atomic
def confirm_recorder(*, recording: Recording, name: str, user: User | None) -> Recorder:
    """Confirm this recording's blanking for every file, waiting or still to come, with the same screen layout."""
    recording = Recording.objects.select_for_update(no_key=True).get(pk=recording.pk)
    if recording.outdated:
        raise Refusal("The pictures are still being redone. Look at them first.")
    if not recording.found_outline:
        raise Refusal("No scope's field was found, so this recorder's files cannot be recognised. Confirm each batch.")
    layout = {field: getattr(recording, field) for field in ("width", "height", "tags", "found_outline")}
    recorder = recording.study.recorders.create(
        name=name, outline=recording.outline, boxes=recording.boxes, confirmed_by=user, **layout
    )
    audit.record("confirmed blanking", recorder, by=user, study_id=recording.study_id)
    waiting = recording.study.recordings.filter(confirmed_at=None, outdated=False, boxes=[]).exclude(pk=recording.pk)
    alike = waiting.filter(width=recording.width, height=recording.height).select_for_update(no_key=True)
    # What an admin has adjusted by hand is left as it is.
    others = [other for other in alike if other.outline == other.found_outline and recorders.matches(recorder, other)]
    blanking = blanking_of(recording)
    same = [other.pk for other in [recording, *others] if blanking_of(other) == blanking]
    Recording.objects.filter(pk__in=same).update(recorder=recorder, confirmed_at=Now())
    if changes := {other: blanking for other in others if blanking_of(other) != blanking}:
        derived.redo(recording.study, changes, recorder=recorder, user=user)
    return recorder


@transaction.atomic
def withdraw_recorder(*, recorder: Recorder, user: User | None) -> None:
    """Later files wait for confirmation again. Those already confirmed stay so."""
    audit.record("withdrew", recorder, by=user, study_id=recorder.study_id)
    recorder.delete()


def _check(blanking: Blanking, width: int, height: int) -> None:
    def inside(points: Sequence[Sequence[int]]) -> bool:
        return all(0 <= x <= width and 0 <= y <= height for x, y in points)

    if blanking.outline and not (3 <= len(blanking.outline) <= MOST_POINTS and inside(blanking.outline)):
        raise Refusal(f"The field needs 3 to {MOST_POINTS} points, all inside the picture of {width} x {height}.")
    if len(blanking.boxes) > MOST_BOXES:
        raise Refusal(f"A recording may have at most {MOST_BOXES} boxes.")
    if not all(inside([box[:2], box[2:]]) and box[0] < box[2] and box[1] < box[3] for box in blanking.boxes):
        raise Refusal(f"A box is left, top, right and bottom, in that order, inside the picture of {width} x {height}.")
    if blanking.mask(width, height).mean() < 0.01:
        raise Refusal("That would blank nearly the whole picture. Make the field larger or the boxes smaller.")
