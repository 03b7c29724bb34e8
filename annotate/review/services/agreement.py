"""How well the tracers agree on the frames that two of them read blind."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any

from django.db.models import prefetch_related_objects
from django.utils import timezone

from annotate.accounts.models import User
from annotate.review.models import Agreement, Review
from annotate.review.services import differences
from annotate.studies.models import Study
from annotate.tallies.totals import Total, totals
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
        Agreement(
            study_id=read.study_id, tracing=read, tracer_id=read.tracer_id, label_id=label, dice=dice, month=month
        )
        for read in pair
        for label, dice in scores.items()
    )


def summary(study: Study) -> dict[str, list[dict[str, Any]]]:
    """Mean Dice and the count of frames behind it. A label counts where at least one of the two traced it."""
    found = totals(study, "agreement", "label agreement")
    of_label = {int(each.key): each for each in found["label agreement"]}
    labels = [(label.name, of_label[label.pk]) for label in study.labels.filter(pk__in=of_label)]
    return {
        "labels": _means(labels, reads=2),
        "tracers": means_by_tracer(found["agreement"]),
        "months": _means(sorted((each.key, each) for each in found["agreement"]), reads=2),
    }


def means_by_tracer(scores: list[Total]) -> list[dict[str, Any]]:
    names = dict(User.objects.filter(pk__in={each.person for each in scores}).values_list("pk", "username"))
    return _means(sorted((names[each.person], each) for each in scores), reads=1)


def _means(named: Iterable[tuple[str, Total]], reads: int) -> list[dict[str, Any]]:
    """`reads` is how many of the rows come from one frame."""
    rows: dict[str, int] = defaultdict(int)
    dice: dict[str, float] = defaultdict(float)
    for name, total in named:
        rows[name] += total.rows
        dice[name] += total.amount
    # Sums that were added to and taken from can be out in the last place.
    return [{"name": name, "mean_dice": round(dice[name] / n, 9), "frames": n // reads} for name, n in rows.items()]


def _unadvised(tracing: Tracing) -> Revision:
    """The last revision that the tracer submitted before a reviewer first decided on their work."""
    own = tracing.revisions.filter(author=tracing.tracer_id, refused=False, created_at__lte=tracing.submitted_at)
    no_advice = [Review.Decision.DISCARDED, Review.Decision.REOPENED]
    if first := Review.objects.filter(revision__tracing=tracing).exclude(decision__in=no_advice).first():
        own = own.filter(created_at__lte=first.created_at)
    return own.latest("created_at")
