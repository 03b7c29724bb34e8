"""A reviewer's own changes to a tracing.

A correction is a chain of the reviewer's revisions that branches from the submitted one. It becomes the tracing's
head only when it is approved, so giving up halfway changes nothing.
"""

from dataclasses import replace
from uuid import UUID

from django.db import transaction

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.review.models import Review
from annotate.review.services import decisions
from annotate.tracing.models import Revision, Shape, Tracing
from annotate.tracing.services import finishing, revisions
from annotate.tracing.services.status import SETTLED, lock
from mlcore.errors import Refusal


def latest(tracing: Tracing, reviewer: User) -> Revision:
    """The reviewer's unfinished correction, or else the revision that it would start from."""
    if tracing.head is None:
        raise Refusal("Nothing has been traced yet.")
    own = tracing.revisions.filter(author=reviewer, refused=False, reviews=None)
    return own.filter(created_at__gt=tracing.head.created_at).last() or tracing.head


def begin(*, tracing: Tracing, reviewer: User) -> Revision:
    if tracing.state != Tracing.State.SUBMITTED:
        raise Refusal("This tracing does not await review. Approved work must be reopened before it is corrected.")
    decisions.refuse_own_work(tracing, reviewer)
    return latest(tracing, reviewer)


@transaction.atomic
def save(
    *, tracing: Tracing, reviewer: User, base: UUID | None, content: revisions.Content, revision_id: UUID | None = None
) -> Revision:
    """Store an edit. If `base` is stale or the tracing has been decided on, it is kept but marked `refused`."""
    frame = lock(tracing.frame_id)
    tracing.refresh_from_db()
    decisions.refuse_own_work(tracing, reviewer)
    if repeat := revisions.already_stored(tracing, revision_id):
        return repeat
    current = latest(tracing, reviewer)
    return revisions.write(
        tracing,
        frame,
        replace(content, complete_labels=_known_labels(tracing, content)),
        author=reviewer,
        base=base if base and tracing.revisions.filter(pk=base).exists() else None,
        refused=base != current.pk or tracing.state != Tracing.State.SUBMITTED,
        revision_id=revision_id,
    )


@transaction.atomic
def approve(*, tracing: Tracing, reviewer: User, revision: UUID) -> Review:
    """Approve the named revision of the reviewer's correction. Asking again changes nothing."""
    lock(tracing.frame_id)
    tracing.refresh_from_db()
    if tracing.state == Tracing.State.APPROVED and tracing.head_id == revision:
        return Review.objects.filter(revision=revision).latest("id")
    corrected = begin(tracing=tracing, reviewer=reviewer)
    if corrected.pk != revision:
        raise Refusal("This is not the latest saved version of the frame. Reload it before approving.")
    if corrected != tracing.head:
        _make_head(tracing, corrected)
    return decisions.approve(revision=corrected, reviewer=reviewer)


@transaction.atomic
def restore(*, revision: Revision, user: User, as_reviewer: bool, base: UUID | None) -> Revision:
    """Copy an earlier revision to the end of its tracing. `base` is the head that the user saw."""
    frame = lock(revision.tracing.frame_id)
    tracing = Tracing.objects.get(pk=revision.tracing_id)
    if frame.status in SETTLED:
        raise Refusal("Approved work changes only by reopening it.")
    if not may_restore(tracing, user, as_reviewer):
        raise Refusal("A tracer restores their own open work, and a reviewer work that awaits review.")
    if base != tracing.head_id:
        raise Refusal("This tracing has changed since you opened its history. Look at it again.")
    copy = revisions.write(tracing, frame, revisions.Content.of(revision), author=user, base=base)
    _make_head(tracing, copy)
    audit.record("restored", revision, by=user, study_id=frame.study_id)
    if tracing.state == Tracing.State.SUBMITTED:
        finishing.submitted.send(Tracing, tracing=tracing)
    return copy


def may_restore(tracing: Tracing, user: User, as_reviewer: bool) -> bool:
    if tracing.is_open:
        return tracing.tracer_id == user.pk
    return as_reviewer and tracing.state == Tracing.State.SUBMITTED


def _make_head(tracing: Tracing, revision: Revision) -> None:
    if not tracing.is_open and revision.outcome == Revision.Outcome.TRACED and not revision.shapes.exists():
        raise Refusal('Nothing is traced in this version. Trace something, or mark the frame "nothing here".')
    suggested = Shape.objects.filter(revisions__tracing=tracing, origin__in=revisions.ANCHORING)
    tracing.head = revision
    tracing.scorable = tracing.scorable and not suggested.exists()
    tracing.save(update_fields=["head", "scorable"])


def _known_labels(tracing: Tracing, content: revisions.Content) -> list[int]:
    """Mending a stone-only import says nothing about plaques: a label stays unknown unless the reviewer adds it."""
    assert tracing.head
    present = set(tracing.head.shapes.values_list("label", flat=True))
    return sorted({*tracing.head.complete_labels, *({shape["label"] for shape in content.shapes} - present)})
