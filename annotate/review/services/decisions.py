"""Deciding what is ground truth."""

from django.db import transaction

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.review.models import Review
from annotate.tracing.models import Revision, Tracing
from annotate.tracing.services.status import lock, refresh_status
from mlcore.errors import Refusal


@transaction.atomic
def approve(*, revision: Revision, reviewer: User | None) -> Review:
    """Make one revision the frame's ground truth. `reviewer` is None for `import --approve`."""
    frame = lock(revision.tracing.frame_id)
    tracing = Tracing.objects.select_related("study").get(pk=revision.tracing_id)
    if tracing.head_id != revision.pk or tracing.state != Tracing.State.SUBMITTED:
        raise Refusal("This tracing has changed or been reviewed since you opened it.")
    if reviewer and tracing.tracer_id == reviewer.pk and not tracing.study.allow_self_review:
        raise Refusal("This study does not let people approve their own tracings. An admin can allow it in Settings.")
    rivals = frame.tracings.filter(state__in=[Tracing.State.SUBMITTED, Tracing.State.RETURNED])
    rivals.update(state=Tracing.State.SUPERSEDED)
    tracing.state = Tracing.State.APPROVED
    tracing.save(update_fields=["state"])
    frame.assignments.filter(done=False).update(done=True)
    refresh_status(frame)
    audit.record("approved", revision, by=reviewer, study_id=tracing.study_id)
    return Review.objects.create(revision=revision, reviewer=reviewer, decision=Review.Decision.APPROVED)
