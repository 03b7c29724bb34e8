"""Asking for SAM's background work. The web process may import this."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.dispatch import Signal

from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.jobs.models import Job
from annotate.jobs.services import JobKind, enqueue
from annotate.sam.cache import Key
from annotate.sam.models import CachedEmbedding, Propagation, Suggestion
from annotate.studies.models import Label, Study
from annotate.tracing.models import ShapeData
from mlcore import masks
from mlcore.errors import Refusal
from mlcore.sam import variants

EMBED_AHEAD = JobKind("Prepare frames for SAM", "annotate.sam.embeddings.embed_ahead", Job.Queue.MEDIA)
PREPARE = JobKind(
    "Prepare a view for SAM", "annotate.sam.embeddings.prepare", Job.Queue.INTERACTIVE, priority=1, joins_running=True
)
PROPAGATE = JobKind("Carry shapes", "annotate.sam.propagation.propagate", Job.Queue.INTERACTIVE)
RETRY_AFTER_FAILURE = timedelta(seconds=10)
arrived = Signal()
"""Sent with `study` and `frames`, the ids of some frames that were just given their vectors."""


def embed_ahead(study: Study) -> Job:
    """Queue the embedding of a study's frames. A long job gives way to others, and queues its own sequel."""
    return enqueue(EMBED_AHEAD, study=study)


@transaction.atomic
def drop_embeddings(frames: QuerySet[Frame]) -> None:
    """Forget all that SAM made of these frames, after their pixels changed."""
    CachedEmbedding.objects.filter(frame__in=frames).delete()
    frames.update(vector=None)


def ask_to_prepare(study_id: int, key: Key) -> None:
    """Have the interactive worker embed this now, unless it is doing so. Its recent failure is raised as a refusal."""
    jobs = Job.objects.filter(study=study_id, handler=PREPARE.handler, arguments={"key": key})
    if last := jobs.exclude(finished_at__lt=Now() - RETRY_AFTER_FAILURE).order_by("pk").last():
        if last.state == Job.State.FAILED:
            raise Refusal(last.message)
        if not last.is_finished:
            return
    enqueue(PREPARE, study=Study.objects.get(pk=study_id), key=key)


def forget_old_preparations() -> None:
    """Each zoom is a job, and none is worth a place in the history."""
    Job.objects.filter(handler=PREPARE.handler, finished_at__lt=Now() - RETRY_AFTER_FAILURE).delete()


def likeliest_encoder() -> str:
    return Study.objects.order_by("pk").values_list("encoder", flat=True).last() or variants.DEFAULT


@transaction.atomic
def start_propagation(*, frame: Frame, tracer: User, shapes: list[ShapeData], before: int, after: int) -> Propagation:
    """Queue the carrying of shapes to so many frames before and after, in place of the tracer's earlier suggestions."""
    labels = set(Label.objects.filter(study=frame.study_id).values_list("pk", flat=True))
    for shape in shapes:
        masks.check(shape["mask"], frame.height, frame.width)
        if shape["label"] not in labels:
            raise Refusal("A label is not one of this study's. Reload the page to get the current labels.")
    recording = Frame.objects.filter(recording=frame.recording_id).only("pk")
    neighbours = [
        *recording.filter(time_ms__lt=frame.time_ms).order_by("-time_ms")[:before],
        *recording.filter(time_ms__gt=frame.time_ms).order_by("time_ms")[:after],
    ]
    if not neighbours:
        raise Refusal("The recording has no further frame in that direction. Add one from the player first.")
    propagation = Propagation.objects.create(frame=frame, shapes=shapes)
    Suggestion.objects.bulk_create(
        [Suggestion(propagation=propagation, frame=neighbour, tracer=tracer) for neighbour in neighbours],
        update_conflicts=True,
        unique_fields=["frame", "tracer"],
        update_fields=["propagation", "shapes"],
    )
    propagation.job = enqueue(PROPAGATE, study=frame.study, by=tracer, propagation=propagation.pk)
    propagation.save()
    return propagation
