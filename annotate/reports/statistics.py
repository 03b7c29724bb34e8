"""A study in numbers. They come from tallies, so they cost the same whatever the study's size."""

from bisect import bisect_right
from collections import defaultdict
from datetime import timedelta
from itertools import accumulate
from typing import Any

from django.db.models import Aggregate, Count, F, FloatField, Q, QuerySet
from django.db.models.functions import TruncWeek
from django.utils import timezone

from annotate.accounts.models import User
from annotate.labs.blinding import open_to
from annotate.labs.classes import class_counts, class_rule, current_results
from annotate.review.services.agreement import means_by_tracer
from annotate.studies.models import Study
from annotate.tallies.totals import Total, by_key, totals
from annotate.tracing.models import Tracing
from annotate.tracing.services.counts import frame_counts, label_counts

WEEKS = 8
Rows = list[dict[str, Any]]
Totals = dict[str, list[Total]]


class Median(Aggregate):
    function = "percentile_cont"
    template = "%(function)s(0.5) WITHIN GROUP (ORDER BY %(expressions)s)"
    output_field = FloatField()


def statistics(study: Study, user: User) -> dict[str, Any]:
    """A tracer gets no lab results, and nobody's figures but their own."""
    only = None if study.can_review else user.pk
    work = totals(study, "work", "corrected", "returned", "seconds", "clicks", person=only)
    return {
        "frames": frame_counts(study),
        "patients": dict(study.patients.values_list("split").annotate(Count("pk"))),
        "labels": _labels(study),
        "compositions": _compositions(study, user) if study.can_review else None,
        "uncounted": current_results(study).exclude(specimen__in=open_to(user)).count() if study.can_review else None,
        "effort": _effort(work),
        "weeks": _weeks(study.tracings.filter(tracer=only) if only else study.tracings.exclude(tracer=None)),
        "tracers": _tracers(work),
        "practice": means_by_tracer(totals(study, "practice", person=only)["practice"]),
    }


def _labels(study: Study) -> Rows:
    frames, shapes = label_counts(study)
    return [
        {"name": label.name, "colour": label.colour, "shapes": shapes[label.pk], "frames": frames[label.pk]}
        for label in study.labels.all()
    ]


def _compositions(study: Study, user: User) -> Rows:
    counts: dict[str | None, int] = {}
    for verdict, count in class_counts(study, class_rule(study), user).items():
        counts[verdict.name] = counts.get(verdict.name, 0) + count
    ordered = sorted(counts.items(), key=lambda item: (item[0] is None, -item[1], item[0]))
    return [{"name": name, "specimens": count} for name, count in ordered]


def _effort(work: Totals) -> dict[str, Any]:
    return {
        "frames": _count(work["work"]),
        "median_seconds": _median(work["seconds"]),
        "median_clicks": _median(work["clicks"]),
    }


def _count(some: list[Total]) -> int:
    return sum(each.rows for each in some)


def _median(histogram: list[Total]) -> float | None:
    if not histogram:
        return None
    counts = by_key(histogram)
    values = sorted(counts, key=int)
    ends = list(accumulate(counts[value] for value in values))
    return sum(int(values[bisect_right(ends, place)]) for place in ((ends[-1] - 1) // 2, ends[-1] // 2)) / 2


def _weeks(tracings: QuerySet[Tracing]) -> Rows:
    """Read from the tracings, since people make only so many in a week, and where a week starts is a setting."""
    now = timezone.localtime()
    monday = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=now.weekday())
    starts = [monday - timedelta(weeks=ago) for ago in reversed(range(WEEKS))]
    timed = Q(active_ms__gt=0)
    recent = tracings.filter(practice=False, submitted_at__gte=starts[0]).values(week=TruncWeek("submitted_at"))
    figures = recent.annotate(
        frames=Count("*"),
        median_seconds=Median((F("active_ms") + 500) / 1000, filter=timed),
        median_clicks=Median("clicks", filter=timed),
    )
    found = {row["week"].date(): row for row in figures}
    idle = {"frames": 0, "median_seconds": None, "median_clicks": None}
    return [{**found.get(start.date(), idle), "week": start.date()} for start in starts]


def _tracers(work: Totals) -> Rows:
    by_person: dict[int, Totals] = defaultdict(lambda: defaultdict(list))
    for measure, some in work.items():
        for total in some:
            by_person[total.person][measure].append(total)
    people = User.objects.filter(pk__in=by_person).order_by("username").values_list("pk", "username")
    return [
        {
            "name": name,
            **_effort(by_person[pk]),
            "approved": by_key(by_person[pk]["work"])[Tracing.State.APPROVED.value],
            "corrected": _count(by_person[pk]["corrected"]),
            "returned": _count(by_person[pk]["returned"]),
        }
        for pk, name in people
    ]
