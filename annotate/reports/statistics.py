"""A study in numbers. Each figure is one query, whatever the study's size."""

from datetime import timedelta
from typing import Any

from django.db.models import Aggregate, Avg, Count, F, FloatField, Q, QuerySet
from django.db.models.functions import TruncWeek
from django.utils import timezone

from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.labs.classes import class_counts, class_rule
from annotate.review.models import Review
from annotate.studies.models import Study
from annotate.tracing.models import Revision, Tracing

WEEKS = 8
Rows = list[dict[str, Any]]


class Median(Aggregate):
    function = "percentile_cont"
    template = "%(function)s(0.5) WITHIN GROUP (ORDER BY %(expressions)s)"
    output_field = FloatField()


def statistics(study: Study, user: User) -> dict[str, Any]:
    """A tracer gets no lab results, and nobody's figures but their own."""
    work = Tracing.objects.filter(study=study) if study.can_review else Tracing.objects.filter(study=study, tracer=user)
    traced = work.filter(practice=False, tracer__isnull=False, submitted_at__isnull=False)
    return {
        "frames": frame_counts(study),
        "patients": dict(study.patients.values_list("split").annotate(Count("pk"))),
        "labels": _labels(study),
        "compositions": _compositions(study) if study.can_review else None,
        "effort": traced.aggregate(**_effort()),
        "weeks": _weeks(traced),
        "tracers": _tracers(traced),
        "practice": list(
            work.filter(practice=True, practice_score__isnull=False)
            .values(name=F("tracer__username"))
            .annotate(frames=Count("pk"), mean_dice=Avg("practice_score"))
            .order_by("name")
        ),
    }


def frame_counts(study: Study) -> dict[str, int]:
    """Released frames by status. Subtracting the few that are hidden spares a join over the many."""
    counts = dict.fromkeys(Frame.Status.values, 0)
    counts.update(study.frames.values_list("status").annotate(count=Count("*")))
    hidden = Frame.objects.filter(recording__study=study, recording__confirmed_at=None)
    for status, count in hidden.values_list("status").annotate(count=Count("*")):
        counts[status] -= count
    return counts


def _labels(study: Study) -> Rows:
    """In ground truth."""
    heads = Tracing.objects.ground_truth().filter(study=study).values("head")
    links = Revision.shapes.through.objects.filter(revision__in=heads).values(label=F("shape__label"))
    found = {row["label"]: row for row in links.annotate(shapes=Count("*"), frames=Count("revision", distinct=True))}
    return [
        {"name": label.name, "colour": label.colour, "shapes": 0, "frames": 0} | found.get(label.pk, {})
        for label in study.labels.all()
    ]


def _compositions(study: Study) -> Rows:
    counts: dict[str | None, int] = {}
    for verdict, count in class_counts(study, class_rule(study)).items():
        counts[verdict.name] = counts.get(verdict.name, 0) + count
    ordered = sorted(counts.items(), key=lambda item: (item[0] is None, -item[1], item[0]))
    return [{"name": name, "specimens": count} for name, count in ordered]


def _effort() -> dict[str, Any]:
    """Tracings sent through the API may carry no time, which is not the same as taking none."""
    timed = Q(active_ms__gt=0)
    return {
        "frames": Count("pk"),
        "median_seconds": Median("active_ms", filter=timed) / 1000.0,
        "median_clicks": Median("clicks", filter=timed),
    }


def _weeks(traced: QuerySet[Tracing]) -> Rows:
    now = timezone.localtime()
    monday = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=now.weekday())
    starts = [monday - timedelta(weeks=ago) for ago in reversed(range(WEEKS))]
    recent = traced.filter(submitted_at__gte=starts[0]).values(week=TruncWeek("submitted_at")).annotate(**_effort())
    found = {row["week"].date(): row for row in recent}
    idle = {"frames": 0, "median_seconds": None, "median_clicks": None}
    return [{**found.get(start.date(), idle), "week": start.date()} for start in starts]


def _tracers(traced: QuerySet[Tracing]) -> Rows:
    returned = Review.objects.filter(decision=Review.Decision.RETURNED).values("revision__tracing")
    approved = Q(state=Tracing.State.APPROVED)
    rows = traced.values(name=F("tracer__username")).annotate(
        **_effort(),
        approved=Count("pk", filter=approved),
        corrected=Count("pk", filter=approved & ~Q(head__author=F("tracer"))),
        returned=Count("pk", filter=Q(pk__in=returned)),
    )
    return [dict(row) for row in rows.order_by("name")]
