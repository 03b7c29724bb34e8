"""The live segmenter's answers for representative frames, as pre-fills and as estimates. This is the workers' side."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from annotate.cases.models import Frame
from annotate.jobs.running import Run
from annotate.jobs.services import enqueue
from annotate.learning import predictions
from annotate.learning.services import live_model
from annotate.papillae import services
from annotate.rounds.choosing import prefill
from annotate.tracing.models import Assignment
from annotate.tracing.services.status import SETTLED

_AT_ONCE = 50
"""A longer backlog continues in another job, so that a round never waits long behind it."""


def of_one(run: Run) -> dict[str, Any]:
    return _answer(run, _unsettled(run).filter(pk=run.job.arguments["frame"]))


def of_all(run: Run) -> dict[str, Any]:
    unanswered = _unsettled(run).exclude(predictions__model__live=True)
    result = _answer(run, unanswered[:_AT_ONCE])
    if result["frames"] and unanswered.exists():
        enqueue(services.PREFILL_ALL, study=run.job.study)
    return result


def _unsettled(run: Run) -> QuerySet[Frame]:
    frames = Frame.objects.filter(study=run.job.study_id, representative__isnull=False)
    return frames.exclude(status__in=SETTLED).order_by("pk")


def _answer(run: Run, frames: QuerySet[Frame]) -> dict[str, Any]:
    live, labels = live_model(run.job.study_id), run.job.study.labels.in_bulk()
    if live is None:
        return {"frames": 0}
    for done, frame in enumerate(frames):
        run.progress(done, len(frames))
        found = predictions.outline(live, frame)
        # Frames that are read blind, or that score models, stay without a pre-fill.
        plain = Assignment.objects.filter(frame=frame, done=False, rank=services.RANK, blind=False, at_random=False)
        with transaction.atomic():
            plain.update(prefill=prefill(frame, found, labels))
            predictions.keep(live, [(frame, found)])
    return {"frames": len(frames)}
