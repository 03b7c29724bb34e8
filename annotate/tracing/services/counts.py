"""Exact counts of a study's frames, at a cost that does not grow with it."""

from collections import Counter

from django.db.models import Count, QuerySet

from annotate.cases.models import Frame
from annotate.studies.models import Study
from annotate.tallies.totals import by_key, totals
from annotate.tracing.models import Tracing


def frame_counts(study: Study) -> dict[str, int]:
    """Released frames by status. Those that are approved are the ground truth."""
    counts = by_key(totals(study, "frames")["frames"])
    counts.subtract(dict(_hidden(study).values_list("status").annotate(Count("pk"))))
    return {status: counts[status] for status in Frame.Status.values}


def label_counts(study: Study) -> tuple[Counter[int], Counter[int]]:
    """In ground truth, by label id: the frames that show it, and its shapes."""
    frames, shapes = Counter[int](), Counter[int]()
    found = totals(study, "labels", "shapes")
    frames.update({int(each.key): each.rows for each in found["labels"]})
    shapes.update({int(each.key): each.rows for each in found["shapes"]})
    hidden = Tracing.objects.approved().filter(frame__in=_hidden(study))
    for labels in hidden.values_list("approved_labels", flat=True):
        frames.subtract(set(labels))
        shapes.subtract(labels)
    return frames, shapes


def approvals_stamp(study: Study) -> list[tuple[int, float]]:
    """It changes when the set of approved revisions does."""
    return [(each.rows, each.amount) for each in totals(study, "approvals")["approvals"]]


def _hidden(study: Study) -> QuerySet[Frame]:
    return Frame.objects.filter(recording__study=study, recording__confirmed_at=None)
