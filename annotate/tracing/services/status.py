"""A frame's status, which follows from its tracings and its assignment."""

from annotate.cases.models import Frame
from annotate.tracing.models import Assignment, Revision, Tracing

SETTLED = (Frame.Status.APPROVED, Frame.Status.UNUSABLE)


def lock(frame_id: int) -> Frame:
    return Frame.objects.select_for_update(no_key=True).defer("vector").get(pk=frame_id)


def refresh_status(frame: Frame) -> None:
    outcomes = dict(Tracing.objects.filter(frame=frame, practice=False).values_list("state", "head__outcome"))
    if Tracing.State.APPROVED in outcomes:
        unusable = outcomes[Tracing.State.APPROVED] == Revision.Outcome.UNUSABLE
        status = Frame.Status.UNUSABLE if unusable else Frame.Status.APPROVED
    elif Tracing.State.SUBMITTED in outcomes:
        status = Frame.Status.SUBMITTED
    elif Tracing.State.RETURNED in outcomes:
        status = Frame.Status.RETURNED
    elif Assignment.objects.filter(frame=frame, done=False).exists():
        status = Frame.Status.QUEUED
    else:
        status = Frame.Status.NEW
    if status != frame.status:
        frame.status = status
        frame.save(update_fields=["status"])
