"""Before there is a model: typical frames of the embeddings' clusters, a few at a time, as tracers ask."""

from annotate.cases.models import Frame
from annotate.learning.services import live_model
from annotate.rounds import candidates
from annotate.studies.models import Study
from annotate.tracing.models import Assignment
from annotate.tracing.services import queue
from mlcore import selection

TYPICAL_FRAMES, SCORING_FRAMES = 7, 3
"""Few, so that recordings which are still arriving soon have their turn."""
MOST_CLUSTERED = 600
"""A tracer is waiting."""


def queue_typical_frames(study: Study, **_: object) -> bool:
    """Whether any was queued. None is until the first frames have their vectors."""
    next_in_order = Frame.objects.released().filter(study=study, status=Frame.Status.NEW).order_by("lot")
    next_in_order = next_in_order[:MOST_CLUSTERED]
    embedded = Frame.objects.filter(pk__in=next_in_order, vector__isnull=False)
    if live_model(study.pk) or not embedded.exists():
        return False
    free = list(candidates.untouched(study, candidates.TRAINING) & embedded.order_by("lot"))
    taken = candidates.traced(study, MOST_CLUSTERED)
    picks = selection.strategy(selection.START).choose(candidates.pool(free, taken), TYPICAL_FRAMES, len(taken))
    if not picks:
        return False
    held_out = list(candidates.untouched(study, candidates.HELD_OUT).filter(pk__in=next_in_order))
    assignments = candidates.interleaved(
        [Assignment(frame=free[pick.row], reason=pick.reason) for pick in picks],
        candidates.for_scoring(held_out, SCORING_FRAMES, len(taken)),
    )
    for assignment in assignments:
        assignment.rank = candidates.STARTING_RANK
    queue.assign(study, assignments)
    return True
