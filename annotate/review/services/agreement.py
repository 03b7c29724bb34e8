"""How well the tracers agree on the frames that two of them read blind."""

from statistics import fmean
from typing import Any

from django.db.models import Avg, Count, F, QuerySet, prefetch_related_objects
from django.utils import timezone

from annotate.review.models import Agreement, Review
from annotate.review.services import differences
from annotate.studies.models import Study
from annotate.tracing.models import Revision, Tracing


def on_submitted(tracing: Tracing, **_: Any) -> None:
    """Record the agreement once, when the second read arrives. Mending a returned read does not improve it."""
    if not tracing.blind or Agreement.objects.filter(tracing__frame=tracing.frame_id).exists():
        return
    reads = Tracing.objects.filter(frame=tracing.frame_id, blind=True, submitted_at__isnull=False).exclude(head=None)
    pair = list(reads.order_by("submitted_at")[:2])
    if len(pair) < 2:
        return
    one, other = (_unadvised(read) for read in pair)
    prefetch_related_objects([one, other], differences.labelled_shapes())
    scores: dict[int | None, float] = {
        each.label.pk: each.dice for each in differences.between_readers(tracing.frame, one, other)
    }
    scores[None] = fmean(scores.values()) if scores else float(not differences.differ_on_usability(one, other))
    month = timezone.localdate().replace(day=1)
    Agreement.objects.bulk_create(
        Agreement(study_id=tracing.study_id, tracing=read, label_id=label, dice=dice, month=month)
        for read in pair
        for label, dice in scores.items()
    )


def summary(study: Study) -> dict[str, list[dict[str, Any]]]:
    """Mean Dice and the count of frames behind it. A label counts where at least one of the two traced it."""
    rows = Agreement.objects.filter(study=study)
    whole = rows.filter(label=None)
    return {
        "labels": _means(rows.exclude(label=None), "label__name", order="label__index"),
        "tracers": _means(whole, "tracing__tracer__username"),
        "months": [row | {"name": f"{row['name']:%Y-%m}"} for row in _means(whole, "month")],
    }


def _means(rows: QuerySet[Agreement], name: str, order: str = "name") -> list[dict[str, Any]]:
    means = rows.values(name=F(name)).annotate(mean_dice=Avg("dice"), frames=Count("tracing__frame", distinct=True))
    return [dict(row) for row in means.order_by(order)]


def _unadvised(tracing: Tracing) -> Revision:
    """The tracer's last revision before a reviewer first decided on their work."""
    own = tracing.revisions.filter(author=tracing.tracer_id, refused=False)
    if first := Review.objects.filter(revision__tracing=tracing).exclude(decision=Review.Decision.DISCARDED).first():
        own = own.filter(created_at__lte=first.created_at)
    return own.latest("created_at")
