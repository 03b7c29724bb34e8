"""Tracings that were made elsewhere."""

from django.db import transaction
from django.utils import timezone

from annotate.cases.models import Frame
from annotate.tracing.models import Tracing
from annotate.tracing.services import revisions
from annotate.tracing.services.finishing import submitted
from annotate.tracing.services.status import SETTLED, lock, refresh_status


@transaction.atomic
def add_imported(*, frame: Frame, content: revisions.Content) -> Tracing | None:
    """Put an imported tracing up for review. None if the frame already has one, or has approved work."""
    frame = lock(frame.pk)
    if frame.status in SETTLED or frame.tracings.filter(tracer=None).exists():
        return None
    tracing = Tracing.objects.create(
        study_id=frame.study_id, frame=frame, scorable=True, state=Tracing.State.SUBMITTED, submitted_at=timezone.now()
    )
    tracing.head = revisions.write(tracing, frame, content, author=None, base=None)
    tracing.save(update_fields=["head"])
    frame.assignments.filter(done=False).update(done=True)
    refresh_status(frame)
    submitted.send(Tracing, tracing=tracing)
    return tracing
