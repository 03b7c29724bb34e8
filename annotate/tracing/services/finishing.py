"""The ways in which a tracer lets go of a frame."""

from uuid import UUID

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from annotate.accounts import audit
from annotate.cases.models import Frame
from annotate.tracing.models import Revision, Tracing
from annotate.tracing.services import practice
from annotate.tracing.services.status import SETTLED, lock, refresh_status
from mlcore.errors import Refusal

submitted = Signal()
"""Sent with `tracing`, inside the transaction, when it enters the review queue."""
taken_back = Signal()
"""The same, when its tracer takes it out again."""
SECOND_READ_RANK = -1e9


@transaction.atomic
def submit(*, tracing: Tracing, revision: UUID) -> Tracing:
    """Send the named revision to review. Submitting it again changes nothing."""
    frame = lock(tracing.frame_id)
    tracing.refresh_from_db()
    if tracing.head is None or tracing.head_id != revision:
        raise Refusal("This is not the latest saved version of the frame. Reload it before submitting.")
    if not tracing.is_open:
        return tracing
    if tracing.head.outcome == Revision.Outcome.TRACED and not tracing.head.shapes.exists():
        raise Refusal('Nothing is traced. Trace something, or mark the frame "nothing here".')
    if tracing.practice:
        tracing.state, tracing.practice_score = Tracing.State.PRACTISED, practice.score(revision=tracing.head).dice
        tracing.submitted_at = timezone.now()
        tracing.save(update_fields=["state", "practice_score", "submitted_at"])
        return tracing
    is_settled = frame.status in SETTLED
    tracing.state = Tracing.State.SUPERSEDED if is_settled else Tracing.State.SUBMITTED
    tracing.submitted_at = timezone.now()
    tracing.save(update_fields=["state", "submitted_at"])
    _close_assignment(tracing, frame)
    refresh_status(frame)
    audit.record("submitted", tracing, by=tracing.tracer, study_id=tracing.study_id)
    if not is_settled:
        submitted.send(Tracing, tracing=tracing)
    return tracing


@transaction.atomic
def take_back(*, tracing: Tracing) -> None:
    """Return a submitted tracing to its own tracer, before a reviewer has decided on it."""
    frame = lock(tracing.frame_id)
    tracing.refresh_from_db()
    if tracing.is_open:
        return
    if tracing.state != Tracing.State.SUBMITTED:
        raise Refusal("This frame has been reviewed. A reviewer can reopen it.")
    tracing.state = Tracing.State.RETURNED
    tracing.save(update_fields=["state"])
    refresh_status(frame)
    audit.record("took back", tracing, by=tracing.tracer, study_id=tracing.study_id)
    taken_back.send(Tracing, tracing=tracing)


@transaction.atomic
def skip(*, tracing: Tracing) -> None:
    """Leave the frame to others. What was drawn is kept."""
    frame = lock(tracing.frame_id)
    tracing.refresh_from_db()
    if not tracing.is_open:
        raise Refusal("This frame is already submitted.")
    tracing.state = Tracing.State.SKIPPED
    tracing.save(update_fields=["state"])
    if tracing.practice:
        return
    frame.assignments.filter(done=False, holder=tracing.tracer_id).update(holder=None, held_until=None)
    refresh_status(frame)


def _close_assignment(tracing: Tracing, frame: Frame) -> None:
    """Somebody who took the frame when the lease ran out can still submit theirs, but it goes to nobody further."""
    assignments = frame.assignments.filter(done=False)
    if frame.tracings.filter(practice=False, submitted_at__isnull=False).count() < 2:
        second_read = assignments.filter(blind=True)
        second_read.update(rank=SECOND_READ_RANK)
        second_read.filter(holder=tracing.tracer_id).update(holder=None, held_until=None)
        assignments = assignments.filter(blind=False)
    assignments.update(done=True)
