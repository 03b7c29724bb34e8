"""The review queue: what is in it, and in which order."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import combinations
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, F, Max, OuterRef, Prefetch, Q, QuerySet, prefetch_related_objects
from django.db.models.functions import Now

from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.review.models import QueueEntry
from annotate.review.services import differences
from annotate.studies.models import Study
from annotate.tracing.models import Revision, Shape, Tracing
from annotate.tracing.services.status import lock

WAIT_FOR_SECOND_READ = timedelta(days=3)
DEALT_FOR = timedelta(minutes=10)
# These two place a tracing that nothing checks among those that something does.
_DOUBT_IF_UNCHECKED = 0.1
_DOUBT_IF_UNUSABLE = 0.3


def submitted_on_frame() -> QuerySet[Tracing]:
    """For subqueries: the tracings that await review on an entry's frame."""
    return Tracing.objects.filter(frame=OuterRef("frame"), state=Tracing.State.SUBMITTED)


def entries(study: Study) -> QuerySet[QueueEntry]:
    return QueueEntry.objects.filter(study=study, frame__recording__confirmed_at__isnull=False).order_by("place")


def entries_for(study: Study, reviewer: User) -> QuerySet[QueueEntry]:
    """Those on which the reviewer can approve something."""
    if study.allow_self_review:
        return entries(study)
    # With the second test alone, the planner expects few entries to pass, and sorts the whole queue for each page.
    submitted = submitted_on_frame()
    return entries(study).filter(
        ~Exists(submitted.filter(tracer=reviewer)) | Exists(submitted.exclude(tracer=reviewer))
    )


def held_back() -> Q:
    return Q(held_back_until__gt=Now())


class Sizes(NamedTuple):
    ready: int
    held_back: int
    own: int
    """Those that only another reviewer can approve."""


def sizes(study: Study, reviewer: User, frames: dict[str, int]) -> Sizes:
    """`frames` are the counts by status. Subtracting the few entries that are not ready spares counting the many."""
    own, waiting = 0, entries_for(study, reviewer).filter(held_back()).count()
    if not study.allow_self_review:
        theirs = study.tracings.filter(state=Tracing.State.SUBMITTED, tracer=reviewer).values("frame")
        own = entries(study).filter(~Exists(submitted_on_frame().exclude(tracer=reviewer)), frame__in=theirs).count()
    return Sizes(max(0, frames[Frame.Status.SUBMITTED] - waiting - own), waiting, own)


@transaction.atomic
def deal(rows: QuerySet[QueueEntry], reviewer: User, count: int, *, or_share: bool) -> list[QueueEntry]:
    """The first entries that are on no other reviewer's page or, if there are none and `or_share`, any."""
    is_free = Q(dealt_to=None) | Q(dealt_to=reviewer) | Q(dealt_until__lt=Now())
    free = rows.filter(is_free).select_for_update(skip_locked=True, of=["self"])
    dealt = list(with_tracings(free)[:count])
    QueueEntry.objects.filter(pk__in=[entry.pk for entry in dealt]).update(
        dealt_to=reviewer, dealt_until=Now() + DEALT_FOR
    )
    return list(with_tracings(rows)[:count]) if or_share and not dealt else dealt


def with_tracings(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Load each entry's frame, and what awaits review on it as `frame.versions`."""
    frames = Frame.objects.select_related("patient").defer("vector").annotate(of_video=F("recording__moving"))
    versions = Tracing.objects.filter(state=Tracing.State.SUBMITTED).select_related("tracer", "head__author")
    return rows.prefetch_related(
        Prefetch("frame", frames),
        Prefetch("frame__tracings", versions.defer("prefill").order_by("submitted_at"), to_attr="versions"),
        differences.labelled_shapes("frame__versions__head__shapes"),
    )


def on_changed(tracing: Tracing, **_: Any) -> None:
    refresh(tracing.frame)


def reorder(*, frame_ids: Iterable[int]) -> None:
    """Take in what a model has said of these frames."""
    for frame_id in QueueEntry.objects.filter(frame__in=list(frame_ids)).values_list("frame", flat=True):
        with transaction.atomic():
            refresh(lock(frame_id))


def refresh(frame: Frame) -> None:
    """Bring the frame's entry into line with its tracings. The caller holds the frame's lock."""
    tracings = list(frame.tracings.filter(state=Tracing.State.SUBMITTED).select_related("head"))
    if not tracings:
        QueueEntry.objects.filter(frame=frame).delete()
        return
    doubt, reason = _doubt(frame, tracings)
    entry = QueueEntry(frame=frame, study_id=frame.study_id, doubt=doubt, reason=reason, versions=len(tracings))
    first = tracings[0]
    if first.blind and first.submitted_at and frame.assignments.filter(done=False, blind=True).exists():
        entry.held_back_until = first.submitted_at + WAIT_FOR_SECOND_READ
    QueueEntry.objects.bulk_create(
        [entry],
        update_conflicts=True,
        unique_fields=["frame"],
        update_fields=["doubt", "reason", "versions", "held_back_until"],
    )


def _doubt(frame: Frame, tracings: list[Tracing]) -> tuple[float, str]:
    """The strongest sign of an error: one minus the Dice of the label on which two opinions differ most."""
    heads = [tracing.head for tracing in tracings if tracing.head]
    signs = [sign for tracing in tracings if (sign := _anchored(frame, tracing))]
    if len(heads) > 1:
        prefetch_related_objects(heads, differences.labelled_shapes())
        signs.append((0.0, "The tracers agree."))
    for one, other in combinations(heads, 2):
        if differences.differ_on_usability(one, other):
            signs.append((1.0, "Only one tracer found the frame usable."))
        signs += [
            (1 - each.dice, f"The tracers differ most on {each.label} (Dice {each.dice:.2f}).")
            for each in differences.between_readers(frame, one, other)
        ]
    for head in heads:
        if head.outcome == Revision.Outcome.UNUSABLE:
            signs.append((_DOUBT_IF_UNUSABLE, "Approving it leaves the frame out of the study."))
        elif model := getattr(head, "disagreement", None):
            differs = f"The model differs most on {model.label} (Dice {1 - model.value:.2f})."
            signs.append((model.value, differs if model.label and model.value else "The model agrees."))
    unchecked = _DOUBT_IF_UNCHECKED, "No model or second tracer has checked it."
    return max(signs, key=lambda sign: sign[0], default=unchecked)


def _anchored(frame: Frame, tracing: Tracing) -> tuple[float, str] | None:
    """A model that agrees with its own pre-fill has checked nothing."""
    offered = {(shape["label"], shape["mask"]) for shape in tracing.prefill if shape["origin"] == Shape.Origin.MODEL}
    if not (offered and tracing.head):
        return None
    if offered != set(tracing.head.shapes.values_list("label", "mask")):
        return _DOUBT_IF_UNCHECKED, "It began from a pre-fill, so the model's agreement is no check."
    uncertainty = frame.predictions.aggregate(most=Max("uncertainty", default=0))["most"]
    return max(uncertainty, _DOUBT_IF_UNCHECKED), "The tracer accepted the pre-fill unchanged."
