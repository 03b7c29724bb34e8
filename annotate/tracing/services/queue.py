"""Handing out frames: one holder at a time, on a lease that expires."""

import random
from collections.abc import Collection, Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.dispatch import Signal
from django.utils import timezone

from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.learning.models import ModelVersion
from annotate.studies.models import Membership, Role, Study
from annotate.tracing.models import Assignment, Tracing
from annotate.tracing.services.status import lock, refresh_status
from mlcore import recipes
from mlcore.errors import Refusal

LEASE = timedelta(minutes=20)
CHOSEN = "Chosen by a tracer"
ran_dry = Signal()
"""Sent with `study` when nothing waits for a tracer. A receiver that queues frames answers True."""


@transaction.atomic
def take_next(*, study: Study, tracer: User, besides: Collection[int] = ()) -> Tracing | None:
    """Returned work, then unfinished work, then the queue, then a frame drawn at random.

    `besides` names frames that the tracer has open, so that the editor can fetch the next one ahead.
    """
    own = Tracing.objects.filter(study=study, tracer=tracer, practice=False)
    # Usually there is none of either, and the plain question takes a fraction of the time of the exact ones.
    unfinished = own.filter(state__in=[Tracing.State.RETURNED, Tracing.State.DRAFT])
    states = {state for frame, state in unfinished.values_list("frame", "state") if frame not in besides}
    if Tracing.State.RETURNED in states:
        returned = returned_to(study, tracer).exclude(frame__in=besides).order_by("pk").first()
        if returned and renew(tracing=returned, tracer=tracer):
            return returned

    waiting = waiting_for(study, tracer).exclude(frame__in=besides).select_related("frame").defer("frame__vector")
    waiting = waiting.select_for_update(skip_locked=True, no_key=True, of=["self", "frame"])
    if assignment := (Tracing.State.DRAFT in states and waiting.filter(holder=tracer).first()) or waiting.first():
        return _hold(assignment, tracer)
    if any(queued for _, queued in ran_dry.send(Study, study=study)) and (assignment := waiting.first()):
        return _hold(assignment, tracer)

    skipped = Exists(own.filter(frame=OuterRef("pk")).exclude(state=Tracing.State.DRAFT))
    new = Frame.objects.released().filter(~skipped, study=study, status=Frame.Status.NEW)
    undrawn = new.exclude(pk__in=besides).only("pk").order_by("lot")
    if frame := undrawn.select_for_update(skip_locked=True, no_key=True, of=["self"]).first():
        (assignment,) = assign(study, [Assignment(frame=frame, at_random=True, reason="Drawn at random")])
        return _hold(assignment, tracer)
    return None


def returned_to(study: Study, tracer: User) -> QuerySet[Tracing]:
    """The tracer's work to mend, less what somebody else is mending or has mended for them."""
    held = Assignment.objects.filter(frame=OuterRef("frame"), done=False, blind=False, held_until__gt=timezone.now())
    mended = Tracing.objects.filter(
        frame=OuterRef("frame"), state=Tracing.State.SUBMITTED, blind=False, submitted_at__gt=OuterRef("submitted_at")
    )
    own = Tracing.objects.filter(study=study, tracer=tracer, state=Tracing.State.RETURNED)
    return own.filter(~Exists(held.exclude(holder=tracer)), ~Exists(mended), frame__in=Frame.objects.released())


def waiting_for(study: Study, tracer: User) -> QuerySet[Assignment]:
    """The part of the queue that this tracer could be handed now."""
    own = Tracing.objects.filter(frame=OuterRef("frame"), tracer=tracer, practice=False)
    closed = Exists(own.exclude(state=Tracing.State.DRAFT))
    return _free_for(tracer).filter(~closed, study=study, frame__recording__confirmed_at__isnull=False)


def skipped_by_all(study: Study) -> QuerySet[Frame]:
    """Frames that no tracer will be handed again. In a study with no tracers, anybody's skip is enough."""
    skips = Tracing.objects.filter(study=study, state=Tracing.State.SKIPPED, practice=False)
    tracers = list(study.memberships.filter(role=Role.TRACER, user__is_active=True).values_list("user", flat=True))
    if tracers:
        skips = skips.filter(tracer__in=tracers).values("frame").alias(skips=Count("pk")).filter(skips=len(tracers))  # type: ignore[assignment]
    unfinished = [Frame.Status.NEW, Frame.Status.QUEUED, Frame.Status.RETURNED]
    return Frame.objects.released().filter(pk__in=skips.values("frame"), status__in=unfinished)


@transaction.atomic
def open_frame(*, frame: Frame, tracer: User) -> Tracing:
    """The tracer's own tracing of a frame that they chose themselves."""
    frame = lock(frame.pk)
    own = Tracing.objects.filter(frame=frame, tracer=tracer, practice=False).first()
    if assignment := _free_for(tracer).filter(frame=frame).first():
        if own is None or own.state in (Tracing.State.DRAFT, Tracing.State.SKIPPED):
            return _hold(assignment, tracer)
    elif frame.status == Frame.Status.NEW:
        return _hold(_choose(frame), tracer)
    if own and own.head_id:
        return own
    raise Refusal(
        "Somebody else is tracing this frame."
        if frame.status == Frame.Status.QUEUED
        else "This frame is already traced."
    )


@transaction.atomic
def assign(study: Study, assignments: Sequence[Assignment]) -> list[Assignment]:
    """Queue unsaved assignments, passing over frames that are no longer new. Some become blind double reads."""
    new = Frame.objects.filter(study=study, pk__in=[each.frame_id for each in assignments], status=Frame.Status.NEW)
    available = set(new.select_for_update(no_key=True).order_by("pk").values_list("pk", flat=True))
    accepted = [assignment for assignment in assignments if assignment.frame_id in available]
    has_two_tracers = study.double_read_percent and study.memberships.filter(role=Role.TRACER).count() > 1
    for assignment in accepted:
        assignment.study = study
        if has_two_tracers and random.random() < study.double_read_percent / 100:
            assignment.blind, assignment.prefill = True, []
    Frame.objects.filter(pk__in=available).update(status=Frame.Status.QUEUED)
    return Assignment.objects.bulk_create(accepted)


@transaction.atomic
def withdraw(assignments: QuerySet[Assignment]) -> None:
    """Take out of the queue those that nobody holds or is part-way through, as when a new round replaces the last."""
    drawn = Tracing.objects.filter(frame=OuterRef("frame"), head__isnull=False, practice=False)
    started = Exists(drawn.exclude(state=Tracing.State.SKIPPED))
    idle = assignments.filter(~started, done=False).exclude(held_until__gt=timezone.now())
    locked = idle.select_related("frame").select_for_update(skip_locked=True, no_key=True, of=["self", "frame"])
    frames = [assignment.frame_id for assignment in locked.only("frame__status")]
    Assignment.objects.filter(frame__in=frames, done=False).delete()
    Frame.objects.filter(pk__in=frames).update(status=Frame.Status.NEW)


@transaction.atomic
def renew(*, tracing: Tracing, tracer: User) -> bool:
    """Extend the lease or take it again, unless somebody else has taken the frame over."""
    frame = lock(tracing.frame_id)
    tracing.refresh_from_db(fields=["state"])
    offered_to_all = frame.assignments.filter(done=False, blind=False)
    is_contested = tracing.state == Tracing.State.RETURNED and offered_to_all.exists()
    if tracing.practice or not (tracing.state == Tracing.State.DRAFT or is_contested):
        return True
    if frame.status == Frame.Status.NEW:
        # Closing another tab, or a new round, took it out of the queue while the tracer had it open.
        _choose(frame)
    free = _free_for(tracer).filter(frame=frame)
    return bool(free.update(holder=tracer, held_until=timezone.now() + LEASE))


@transaction.atomic
def release(*, tracing: Tracing) -> None:
    """Give back a frame that was only looked at. One that the tracer chose leaves the queue again."""
    frame = lock(tracing.frame_id)
    tracing.refresh_from_db()
    if tracing.head_id or tracing.practice:
        return
    held = frame.assignments.filter(done=False, holder=tracing.tracer_id)
    if not frame.tracings.filter(head__isnull=False, practice=False).exists():
        held.filter(reason=CHOSEN).delete()
    held.update(holder=None, held_until=None)
    refresh_status(frame)


def _choose(frame: Frame) -> Assignment:
    assignment = Assignment.objects.create(study_id=frame.study_id, frame=frame, reason=CHOSEN)
    refresh_status(frame)
    return assignment


def _free_for(tracer: User) -> QuerySet[Assignment]:
    is_free = Q(holder=None) | Q(holder=tracer) | Q(held_until__lt=timezone.now())
    # Reviewers can see a first read, so they could not make the second one blind.
    is_read = Exists(Tracing.objects.filter(frame=OuterRef("frame"), practice=False, submitted_at__isnull=False))
    only_traces = Membership.objects.filter(
        study=OuterRef("study"), user=tracer, role=Role.TRACER, user__is_superuser=False
    )
    return Assignment.objects.filter(is_free, Q(blind=False) | ~is_read | Exists(only_traces), done=False)


def _hold(assignment: Assignment, tracer: User) -> Tracing:
    was_held = assignment.holder_id == tracer.pk
    assignment.holder, assignment.held_until = tracer, timezone.now() + LEASE
    assignment.save(update_fields=["holder", "held_until"])
    whose = {"study_id": assignment.study_id, "frame_id": assignment.frame_id, "tracer": tracer, "practice": False}
    tracing = Tracing.objects.filter(**whose).first() or Tracing(**whose)
    is_new, tracing.state = tracing.pk is None, Tracing.State.DRAFT
    if tracing.head_id is None:
        # A pre-fill or a tuned preview that was once shown still anchors the tracer.
        tracing.prefill = assignment.prefill or tracing.prefill
        is_unaided = not tracing.prefill and not tracing.decoder_id and not _knows_the_answer(assignment, tracer)
        # So does a film's heat map, which shows even when nothing is pre-filled.
        is_unaided = is_unaided and (is_new or tracing.scorable or tracing.blind or not tracing.study.is_radiograph)
        tracing.scorable = assignment.at_random and is_unaided
        tracing.blind = assignment.blind and is_unaided
        if not (was_held or tracing.scorable or tracing.blind):
            tracing.decoder = ModelVersion.objects.filter(
                study=tracing.study_id, task=recipes.CLICKS, live=True
            ).first()
    tracing.save()
    return tracing


def _knows_the_answer(assignment: Assignment, tracer: User) -> bool:
    """Practice shows the approved tracing, and the frame may have been reopened since."""
    practised = Tracing.objects.filter(frame=assignment.frame_id, tracer=tracer, state=Tracing.State.PRACTISED)
    return (assignment.at_random or assignment.blind) and practised.exists()
