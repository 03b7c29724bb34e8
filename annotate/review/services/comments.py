"""What a tracer is told about returned work."""

from django.db.models import F, QuerySet

from annotate.review.models import Review
from annotate.tracing.models import Tracing


def comments_for(tracing: Tracing) -> QuerySet[Review]:
    """The comments still to be dealt with: on the tracer's own work, or on returned work that they took over."""
    unanswered = Review.objects.filter(
        decision=Review.Decision.RETURNED,
        revision__tracing__state=Tracing.State.RETURNED,
        created_at__gte=F("revision__tracing__submitted_at"),
    )
    if tracing.state == Tracing.State.RETURNED:
        return unanswered.filter(revision__tracing=tracing)
    if tracing.state == Tracing.State.DRAFT and not (tracing.blind or tracing.practice or tracing.scorable):
        return unanswered.filter(revision__tracing__frame=tracing.frame_id)
    return unanswered.none()
