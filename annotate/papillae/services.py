"""Marking papillae, and choosing the frames that represent them. Those frames then join the study's one queue."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from django.db import transaction

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases import footage
from annotate.cases.files import blanking_of
from annotate.cases.models import Frame, Procedure, Recording, Side
from annotate.cases.services import add_frame
from annotate.jobs.models import Job
from annotate.jobs.services import JobKind, enqueue
from annotate.learning.models import ModelVersion
from annotate.learning.services import live_model
from annotate.papillae.models import MOST_PER_POLE, Papilla, Representative
from annotate.studies.models import Role, Study
from annotate.tracing.models import Assignment
from annotate.tracing.services import queue
from mlcore import recipes
from mlcore.errors import Refusal
from mlcore.media.base import place_on_show
from mlcore.papillae.proposals import propose

PREFILL = JobKind("Pre-fill a papilla", "annotate.papillae.prefills.of_one", Job.Queue.INTERACTIVE)
PREFILL_ALL = replace(PREFILL, title="Pre-fill papillae", handler="annotate.papillae.prefills.of_all", queue="train")
RANK = -1e5
"""Ahead of a round, and behind the frames that a reviewer has asked for."""
_REASON = "Represents a papilla"
_HANDED_IN = (Frame.Status.SUBMITTED, Frame.Status.APPROVED)


def mark(
    *, recording: Recording, time_ms: int, side: str, pole: str, number: int | None, not_seen: bool, user: User | None
) -> Papilla:
    """Without a number, it takes the pole's first free one. A still is its own representative frame."""
    refuse_unmarkable(recording)
    _refuse_other_side(recording.procedure, side)
    times = footage.times(recording)
    time_ms = int(times[place_on_show(times, np.array([time_ms]))[0]])
    sighting = {} if not_seen else {"recording": recording, "marked_ms": time_ms}
    proposals = _proposals(recording, time_ms) if sighting and recording.moving else []
    with transaction.atomic():
        papilla = Papilla(procedure=recording.procedure, side=side, pole=pole, proposals=proposals, **sighting)
        place(papilla, number)
        audit.record("marked", papilla, by=user, study_id=recording.study_id)
        if sighting and not recording.moving:
            choose(papilla=papilla, recording=recording, time_ms=time_ms, user=user, role=Role.TRACER)
    return papilla


def choose(*, papilla: Papilla, recording: Recording, time_ms: int, user: User | None, role: Role) -> Frame:
    """Have the frame on show at `time_ms` represent the papilla, in place of any other.

    Only a reviewer replaces a frame that is submitted or approved. A tracer's choice stands beside it, and is flagged.
    """
    refuse_unmarkable(recording)
    if recording.procedure_id != papilla.procedure_id:
        raise Refusal("This recording is from another procedure than the papilla.")
    frame = add_frame(recording=recording, time_ms=time_ms)
    if frame.status == Frame.Status.UNUSABLE:
        raise Refusal("This frame has been marked unusable. Choose another.")
    with transaction.atomic():
        _lock(papilla.procedure_id)
        papilla.refresh_from_db()
        others = papilla.representatives.exclude(frame=frame)
        _release(list(others if role >= Role.REVIEWER else others.exclude(frame__status__in=_HANDED_IN)))
        represent(papilla, frame)
        send_to_tracers(recording.study, [frame])
        if live_model(recording.study_id):
            enqueue(PREFILL, study=recording.study, frame=frame.pk)
        audit.record("chose a frame for", papilla, by=user, study_id=recording.study_id)
    return frame


@transaction.atomic
def change(
    *,
    papilla: Papilla,
    user: User,
    role: Role,
    side: str = "",
    pole: str = "",
    number: int | None = None,
    grades: Mapping[str, str] | None = None,
) -> Papilla:
    """What is not given stays as it is. An empty grade is no grade."""
    _lock(papilla.procedure_id)
    papilla.refresh_from_db()
    study = papilla.procedure.patient.study
    papilla.grades = {name: value for name, value in {**papilla.grades, **(grades or {})}.items() if value}
    choices = dict(study.attributes.values_list("name", "choices"))
    for name, value in (grades or {}).items():
        if name not in choices:
            raise Refusal(f'The study has no grade "{name}". An admin can add it under Papillae.')
        if value and value not in choices[name]:
            raise Refusal(f'The grade "{name}" is one of {", ".join(choices[name])}.')
    wanted = side or papilla.side, pole or papilla.pole, number or papilla.number
    if wanted != (papilla.side, papilla.pole, papilla.number):
        _refuse_if_approved(papilla, role)
        _refuse_other_side(papilla.procedure, wanted[0])
    papilla.side, papilla.pole = wanted[:2]
    place(papilla, wanted[2])
    audit.record("changed", papilla, by=user, study_id=study.pk)
    return papilla


@transaction.atomic
def remove(*, papilla: Papilla, user: User, role: Role) -> None:
    """Its frames and their tracings stay."""
    _lock(papilla.procedure_id)
    _refuse_if_approved(papilla, role)
    _release(list(papilla.representatives.all()))
    audit.record("removed", papilla, by=user, study_id=papilla.procedure.patient.study_id)
    papilla.delete()


def place(papilla: Papilla, number: int | None) -> None:
    """Save it under that number, or under its pole's first free one. Call in a transaction."""
    _lock(papilla.procedure_id)
    pole = Papilla.objects.filter(procedure=papilla.procedure_id, side=papilla.side, pole=papilla.pole)
    taken = set(pole.exclude(pk=papilla.pk).values_list("number", flat=True))
    papilla.number = number or next(free for free in count(1) if free not in taken)
    if papilla.number in taken:
        raise Refusal(f"{papilla} is marked already. Choose another frame for it, or give this one another number.")
    if papilla.number > MOST_PER_POLE:
        raise Refusal(f"A pole has at most {MOST_PER_POLE} papillae.")
    papilla.save()


def represent(papilla: Papilla, frame: Frame) -> None:
    """Call in a transaction."""
    row, _ = Representative.objects.get_or_create(frame=frame, defaults={"papilla": papilla})
    if row.papilla_id != papilla.pk:
        raise Refusal(f"This frame already represents {str(row.papilla).lower()}. Each papilla needs its own frame.")
    if papilla.recording_id != frame.recording_id:
        papilla.recording_id, papilla.marked_ms, papilla.proposals = frame.recording_id, frame.time_ms, []
        papilla.save(update_fields=["recording", "marked_ms", "proposals"])


def send_to_tracers(study: Study, frames: Sequence[Frame]) -> None:
    """A frame that is queued already moves up, and out of reach of the next round, which would replace it."""
    queued = Assignment.objects.filter(frame__in=frames, done=False, rank__gt=RANK)
    queued.update(rank=RANK, round=None, reason=_REASON)
    queue.assign(study, [Assignment(frame=frame, rank=RANK, reason=_REASON) for frame in frames])


def prefill_all(study: Study) -> None:
    waiting = Representative.objects.filter(frame__study=study).exclude(frame__status=Frame.Status.APPROVED)
    if waiting.exists() and live_model(study.pk):
        enqueue(PREFILL_ALL, study=study)


def after_model_saved(instance: ModelVersion, update_fields: frozenset[str] | None, **_: object) -> None:
    if instance.live and instance.task == recipes.SEGMENTATION and "live" in (update_fields or ()):
        prefill_all(instance.study)


def _proposals(recording: Recording, time_ms: int) -> list[int]:
    neighbours = list(recording.papillae.values_list("marked_ms", flat=True))
    with footage.original(recording) as media:
        return propose(media, blanking_of(recording), time_ms, neighbours)


def _release(rows: list[Representative]) -> None:
    frames = [row.frame_id for row in rows]
    queue.withdraw(Assignment.objects.filter(frame__in=frames, rank=RANK, at_random=False))
    Representative.objects.filter(frame__in=frames).delete()


def _refuse_if_approved(papilla: Papilla, role: Role) -> None:
    if role < Role.REVIEWER and papilla.representatives.filter(frame__status=Frame.Status.APPROVED).exists():
        raise Refusal(f"{papilla} has an approved tracing, so only a reviewer can move or remove it.")


def _refuse_other_side(procedure: Procedure, side: str) -> None:
    if procedure.side in Side.values and procedure.side != side:
        raise Refusal(f"This procedure was on the {procedure.side} kidney. An admin can correct that in its case data.")


def refuse_unmarkable(recording: Recording) -> None:
    if recording.radiograph:
        raise Refusal("Papillae are marked on endoscopy, and this is a radiograph.")
    if not recording.confirmed_at:
        raise Refusal("Confirm the recording's blanking first.")


def _lock(procedure_id: int) -> None:
    Procedure.objects.select_for_update(no_key=True).get(pk=procedure_id)
