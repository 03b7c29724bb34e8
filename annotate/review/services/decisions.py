"""Deciding what is ground truth."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.review.models import Review
from annotate.review.services import checks, queue
from annotate.studies.models import Membership, Study
from annotate.tracing.models import Assignment, Revision, Tracing
from annotate.tracing.services import revisions
from annotate.tracing.services.finishing import SECOND_READ_RANK
from annotate.tracing.services.status import SETTLED, lock, refresh_status
from mlcore.errors import Refusal

_HANDED_OVER = "Returned by a reviewer"


@transaction.atomic
def approve(*, revision: Revision, reviewer: User | None) -> Review:
    """Make one revision the frame's ground truth. `reviewer` is None for `import --approve`."""
    frame, tracing = _awaiting(revision)
    refuse_own_work(tracing, reviewer)
    checks.refuse_flagged(frame, revision)
    _settle(frame, tracing)
    return _record(frame, revision, reviewer, Review.Decision.APPROVED)


@transaction.atomic
def send_back(*, revision: Revision, reviewer: User, comment: str, pin: dict[str, float] | None = None) -> Review:
    """Return a tracing to its tracer. An import, or the work of someone who has left, goes to the next tracer."""
    frame, tracing = _awaiting(revision)
    if not comment.strip():
        raise Refusal("Say what should change.")
    if pin and not (0 <= pin["x"] <= frame.width and 0 <= pin["y"] <= frame.height):
        raise Refusal(f"The pin lies outside the frame of {frame.width} x {frame.height} pixels.")
    tracing.state, tracing.ever_returned = Tracing.State.RETURNED, True
    tracing.save(update_fields=["state", "ever_returned"])
    if not _can_mend(tracing):
        hand_over(tracing)
    return _record(frame, revision, reviewer, Review.Decision.RETURNED, comment=comment.strip(), pin=pin)


@transaction.atomic
def mark_unusable(*, frame: Frame, reviewer: User, reason: str) -> Review:
    """Leave a frame out of the study. It makes no ground truth, so it needs no second person."""
    frame = lock(frame.pk)
    if frame.status in SETTLED:
        raise Refusal("A frame that is approved or unusable changes only by reopening it.")
    tracing, _ = Tracing.objects.get_or_create(frame=frame, tracer=reviewer, practice=False, study_id=frame.study_id)
    content = revisions.Content(outcome=Revision.Outcome.UNUSABLE, unusable_reason=reason.strip())
    tracing.head = revisions.write(tracing, frame, content, author=reviewer, base=tracing.head_id)
    tracing.save(update_fields=["head"])
    _settle(frame, tracing)
    return _record(frame, tracing.head, reviewer, Review.Decision.DISCARDED)


@transaction.atomic
def reopen(*, frame: Frame, reviewer: User) -> Review:
    """Take back an approval. The frame's tracings, and a second read that was still to come, carry on as before."""
    frame = lock(frame.pk)
    approved = Tracing.objects.approved().filter(frame=frame).select_related("head").first()
    if approved is None or (revision := approved.head) is None:
        raise Refusal("Only a frame that is approved or unusable can be reopened.")
    if revision.reviews.filter(decision=Review.Decision.DISCARDED).exists():
        Tracing.objects.filter(pk=approved.pk).update(head=revision.base_id)
    tracings = list(frame.tracings.filter(state__in=[Tracing.State.APPROVED, Tracing.State.SUPERSEDED]))
    for tracing in tracings:
        tracing.state = _state_before_approval(tracing)
        tracing.save(update_fields=["state"])
    reads = [tracing for tracing in tracings if tracing.submitted_at]
    if len(reads) == 1 and reads[0].blind and not frame.assignments.filter(done=False).exists():
        frame.assignments.create(
            study_id=frame.study_id, blind=True, at_random=reads[0].scorable, rank=SECOND_READ_RANK
        )
    for tracing in reads:
        if tracing.state == Tracing.State.RETURNED and not _can_mend(tracing) and len(reads) == 1:
            hand_over(tracing)
    return _record(frame, revision, reviewer, Review.Decision.REOPENED)


@transaction.atomic
def undo(*, review: Review, reviewer: User) -> None:
    """Take back your own decision, if nothing has been built on it."""
    frame = lock(review.revision.tracing.frame_id)
    latest = Review.objects.filter(revision__tracing__frame=frame).select_related("revision__tracing").last()
    if review.reviewer_id != reviewer.pk:
        raise Refusal("You can undo only your own decisions.")
    if latest != review or latest.decision in (Review.Decision.WITHDRAWN, Review.Decision.REOPENED):
        raise Refusal("This is no longer the latest decision on the frame.")
    if latest.decision != Review.Decision.RETURNED:
        reopen(frame=frame, reviewer=reviewer)
        return
    tracing = latest.revision.tracing
    handed_over = frame.assignments.filter(reason=_HANDED_OVER, done=False)
    is_taken = handed_over.filter(held_until__gt=timezone.now()).exists()
    if tracing.state != Tracing.State.RETURNED or tracing.head_id != review.revision_id or is_taken:
        raise Refusal("A tracer has already started to mend this frame.")
    handed_over.delete()
    Review.objects.filter(pk=review.pk).update(decision=Review.Decision.WITHDRAWN)
    earlier = Review.objects.filter(revision__tracing=tracing, decision=Review.Decision.RETURNED)
    Tracing.objects.filter(pk=tracing.pk).update(state=Tracing.State.SUBMITTED, ever_returned=earlier.exists())
    refresh_status(frame)
    queue.refresh(frame)
    audit.record("undid a return", review.revision, by=reviewer, study_id=frame.study_id)


def hand_over(tracing: Tracing) -> None:
    """Put returned work at the front of the queue, as the start of somebody else's tracing. Needs the frame's lock."""
    shapes = tracing.head.shape_data() if tracing.head else []
    Assignment.objects.get_or_create(
        frame_id=tracing.frame_id,
        done=False,
        defaults={"study_id": tracing.study_id, "rank": SECOND_READ_RANK, "reason": _HANDED_OVER, "prefill": shapes},
    )


def on_member_left(study: Study, user: User, **_: Any) -> None:
    returned = Tracing.objects.filter(study=study, tracer=user, state=Tracing.State.RETURNED)
    for tracing in returned.select_related("tracer").order_by("frame"):
        if lock(tracing.frame_id).status == Frame.Status.RETURNED and not _can_mend(tracing):
            hand_over(tracing)


def may_approve(tracing: Tracing, reviewer: User | None) -> bool:
    return reviewer is None or tracing.tracer_id != reviewer.pk or tracing.study.allow_self_review


def refuse_own_work(tracing: Tracing, reviewer: User | None) -> None:
    if not may_approve(tracing, reviewer):
        raise Refusal("This study does not let people approve their own tracings. An admin can allow it in Settings.")


def _awaiting(revision: Revision) -> tuple[Frame, Tracing]:
    frame = lock(revision.tracing.frame_id)
    tracing = Tracing.objects.get(pk=revision.tracing_id)
    if tracing.head_id != revision.pk or tracing.state != Tracing.State.SUBMITTED:
        raise Refusal("This tracing has changed or been reviewed since you opened it.")
    return frame, tracing


def _settle(frame: Frame, tracing: Tracing) -> None:
    rivals = frame.tracings.filter(state__in=[Tracing.State.SUBMITTED, Tracing.State.RETURNED])
    rivals.update(state=Tracing.State.SUPERSEDED)
    head = tracing.head
    assert head
    is_usable = head.outcome != Revision.Outcome.UNUSABLE
    tracing.approved_labels = list(head.shapes.values_list("label", flat=True)) if is_usable else []
    tracing.state, tracing.corrected = Tracing.State.APPROVED, head.author_id != tracing.tracer_id
    tracing.save(update_fields=["state", "approved_labels", "corrected"])
    frame.assignments.filter(done=False).update(done=True)


def _record(frame: Frame, revision: Revision, reviewer: User | None, decision: str, **remarks: object) -> Review:
    refresh_status(frame)
    queue.refresh(frame)
    audit.record(str(decision), revision, by=reviewer, study_id=frame.study_id)
    return Review.objects.create(revision=revision, reviewer=reviewer, decision=decision, **remarks)


def _can_mend(tracing: Tracing) -> bool:
    if tracing.tracer is None or not tracing.tracer.is_active:
        return False
    member = Membership.objects.filter(study=tracing.study_id, user=tracing.tracer)
    return tracing.tracer.is_superuser or member.exists()


def _state_before_approval(tracing: Tracing) -> str:
    if tracing.submitted_at is None:
        return Tracing.State.DRAFT
    since = Review.objects.filter(revision__tracing=tracing, created_at__gte=tracing.submitted_at)
    # A tracer who took their work back has edits that they never submitted.
    edited = tracing.revisions.filter(head_of=tracing, author=tracing.tracer_id, created_at__gt=tracing.submitted_at)
    is_unfinished = tracing.tracer_id and edited.filter(reviews=None).exists()
    if is_unfinished or since.filter(decision=Review.Decision.RETURNED).exists():
        return Tracing.State.RETURNED
    return Tracing.State.SUBMITTED
