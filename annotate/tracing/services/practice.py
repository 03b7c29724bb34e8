"""Tracing approved frames for a score. Practice never reaches review, the queue or a model."""

import random
from dataclasses import dataclass
from statistics import fmean

from django.db.models import Exists, Max, Min, OuterRef

from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.studies.models import Label, Study
from annotate.tracing.models import Revision, ShapeData, Tracing
from mlcore import masks
from mlcore.errors import Refusal


@dataclass(frozen=True)
class Score:
    dice: float
    """The mean over the labels that either tracing has."""
    labels: dict[str, float]
    approved: list[ShapeData]


def take_next(*, study: Study, tracer: User) -> Tracing | None:
    """Unfinished practice, or else a random approved frame that this person has not traced or practised."""
    frames = Frame.objects.released().filter(study=study, status=Frame.Status.APPROVED)
    own = Tracing.objects.filter(study=study, tracer=tracer)
    if unfinished := own.filter(practice=True, state=Tracing.State.DRAFT, frame__in=frames).first():
        return unfinished

    unseen = frames.filter(~Exists(own.filter(frame=OuterRef("pk")))).only("pk").order_by("pk")
    ids = Frame.objects.filter(study=study, status=Frame.Status.APPROVED).aggregate(
        first=Min("pk", default=0), last=Max("pk", default=0)
    )
    # Starting from a random id costs an index look-up, where a random order would sort the study.
    frame = unseen.filter(pk__gte=random.randint(ids["first"], ids["last"])).first() or unseen.first()
    if frame is None:
        return None
    return Tracing.objects.get_or_create(frame=frame, tracer=tracer, practice=True, defaults={"study": study})[0]


def score(*, revision: Revision) -> Score:
    """Compare a revision with its frame's approved one, on the labels that were fully traced there."""
    frame = revision.tracing.frame
    truth = Tracing.objects.ground_truth().filter(frame=frame).first()
    if truth is None or truth.head is None:
        raise Refusal("This frame is no longer approved, so there is nothing to score against. Skip it.")
    mine, approved = revision.shape_data(), truth.head.shape_data()
    labels = {}
    for label in Label.objects.filter(pk__in=truth.head.complete_labels):
        sides = [[shape["mask"] for shape in shapes if shape["label"] == label.pk] for shapes in (mine, approved)]
        if any(sides):
            labels[label.name] = masks.dice(*masks.overlap(sides[0], sides[1], frame.height, frame.width))
    if revision.outcome == Revision.Outcome.UNUSABLE:
        return Score(0.0, dict.fromkeys(labels, 0.0), approved)
    return Score(fmean(labels.values()) if labels else 1.0, labels, approved)
