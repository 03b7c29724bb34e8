"""One decision on many frames. Each stands alone, so a frame that has moved on does not hold up the rest."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import TypeVar
from uuid import UUID

from django.db import transaction

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.review.services import decisions, history
from annotate.studies.models import Study
from annotate.tracing.models import Assignment, Tracing
from annotate.tracing.services import queue
from annotate.tracing.services.status import lock
from mlcore.errors import Refusal

MOST_AT_ONCE = 500
_RANK_OF_THE_CHOSEN = -1e6
"""Behind second reads and returned work, and ahead of a round."""
Row = TypeVar("Row")
Key = TypeVar("Key", int, UUID)


@dataclass
class Outcome:
    done: int = 0
    refused: dict[str, str] = field(default_factory=dict)
    """The reason, by id."""


def approve(*, study: Study, reviewer: User, revisions: Collection[UUID]) -> Outcome:
    rows = history.released_revisions().filter(tracing__study=study).select_related("tracing").in_bulk(revisions)
    return _each(revisions, rows, lambda revision: decisions.approve(revision=revision, reviewer=reviewer))


def reopen(*, study: Study, reviewer: User, frames: Collection[int]) -> Outcome:
    return _each(frames, _frames(study, frames), lambda frame: decisions.reopen(frame=frame, reviewer=reviewer))


def mark_unusable(*, study: Study, reviewer: User, frames: Collection[int], reason: str) -> Outcome:
    if not reason.strip():
        raise Refusal("Say why the frames are unusable.")
    rows = _frames(study, frames)
    return _each(frames, rows, lambda frame: decisions.mark_unusable(frame=frame, reviewer=reviewer, reason=reason))


def queue_for_tracing(*, study: Study, reviewer: User, frames: Collection[int]) -> Outcome:
    """New frames go ahead of the round. Returned ones are offered to every tracer."""
    rows = _frames(study, frames)
    wanted = [Assignment(frame_id=pk, rank=_RANK_OF_THE_CHOSEN, reason="Chosen by a reviewer") for pk in rows]
    queued = {assignment.frame_id for assignment in queue.assign(study, wanted)}
    audit.record("queued frames", study, by=reviewer, study_id=study.pk)
    return _each(frames, rows, lambda frame: frame.pk in queued or _offer_to_all(frame))


def unqueue(*, study: Study, reviewer: User, frames: Collection[int]) -> Outcome:
    rows = _frames(study, frames)
    waiting = Assignment.objects.filter(frame__in=rows, done=False)
    before = set(waiting.values_list("frame", flat=True))
    queue.withdraw(waiting)
    withdrawn = before - set(waiting.values_list("frame", flat=True))
    audit.record("unqueued frames", study, by=reviewer, study_id=study.pk)

    def confirm(frame: Frame) -> None:
        if frame.pk not in withdrawn:
            raise Refusal("Only a queued frame that nobody has started can leave the queue.")

    return _each(frames, rows, confirm)


@transaction.atomic
def _offer_to_all(frame: Frame) -> None:
    if lock(frame.pk).status != Frame.Status.RETURNED:
        raise Refusal("Only a frame that is not traced, or is returned, can be queued.")
    decisions.hand_over(frame.tracings.filter(state=Tracing.State.RETURNED).latest("submitted_at"))


def _frames(study: Study, ids: Collection[int]) -> dict[int, Frame]:
    return Frame.objects.released().filter(study=study).only("pk").in_bulk(ids)


def _each(ids: Iterable[Key], rows: dict[Key, Row], act: Callable[[Row], object]) -> Outcome:
    outcome = Outcome()
    for pk in dict.fromkeys(ids):
        try:
            if pk not in rows:
                raise Refusal("It is not in this study.")
            act(rows[pk])
            outcome.done += 1
        except Refusal as refusal:
            outcome.refused[str(pk)] = str(refusal)
    return outcome
