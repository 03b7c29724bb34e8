"""What pages and the API ask of rounds and disputes. The work itself runs in jobs, which load torch."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Frame, Patient
from annotate.jobs.models import Job
from annotate.jobs.services import JobKind, enqueue
from annotate.learning.models import ModelVersion, SnapshotFrame
from annotate.learning.services import live_model
from annotate.review.services import decisions
from annotate.rounds.models import Check, Outlook
from annotate.studies.models import Study
from annotate.tracing.models import Assignment, Tracing
from annotate.tracing.services.status import lock
from mlcore.errors import Refusal
from mlcore.selection.disputes import LEAST_SURPRISE

SCORE_ARRIVALS = JobKind("Score new frames", "annotate.rounds.outlooks.score_arrivals", Job.Queue.TRAIN)
CHECK_UNSEEN = JobKind("Check new approvals", "annotate.rounds.checking.with_live_model", Job.Queue.TRAIN, -1)
CHECK_FOLD = JobKind(
    "Check approved tracings", "annotate.rounds.checking.out_of_fold", Job.Queue.TRAIN, -1, joins_running=True
)
FOLDS = 3


def after_arrival(study: Study, frames: Sequence[int], **_: object) -> None:
    if live_model(study.pk):
        enqueue(SCORE_ARRIVALS, study=study, frames=list(frames))


def overlays() -> QuerySet[Outlook]:
    """Those that reviewers may see. Reviewers trace too, so none is of a frame that is read blind or scores."""
    is_plain_pick = Assignment.objects.filter(frame=OuterRef("frame"), round__isnull=False, blind=False)
    return Outlook.objects.filter(
        Exists(is_plain_pick.filter(at_random=False)),
        pixel_hash=F("frame__pixel_hash"),
        frame__recording__confirmed_at__isnull=False,
    )


def findings(frame: Frame) -> dict[str, Any] | None:
    """The heat map and the candidates behind a radiograph's pre-fill, for its tracer."""
    if not (outlook := overlays().filter(frame=frame).only("overlay", "candidates").first()):
        return None
    return {"heat": f"data:image/png;base64,{b64encode(outlook.overlay).decode()}", "candidates": outlook.candidates}


def shown(picks: QuerySet[Assignment]) -> QuerySet[Assignment]:
    """Those that reviewers may see, each with `has_overlay`."""
    released = picks.filter(frame__recording__confirmed_at__isnull=False)
    return released.annotate(has_overlay=Exists(overlays().filter(frame=OuterRef("frame"))))


def checkable(study: Study) -> QuerySet[Tracing]:
    """Ground truth that scores no model.

    Mending only the scoring labels that a model disputes would keep the errors that agree with it, and dropping them
    would drop its hardest frames. Either way its score would rise.
    """
    held_out = Tracing.objects.filter(frame__status="approved").exclude(frame__patient__split=Patient.Split.TRAIN)
    scores = Exists(held_out.filter(pk=OuterRef("pk"), scorable=True))
    return Tracing.objects.ground_truth().filter(~scores, study=study)


def unseen_by(version: ModelVersion) -> QuerySet[Tracing]:
    """Unchecked ground truth of frames that the model did not learn from, in any revision."""
    learnt = SnapshotFrame.objects.filter(snapshot=version.snapshot_id, frame=OuterRef("frame"))
    return checkable(version.study).filter(~Exists(learnt), head__label_check=None)


def disputes(study: Study) -> QuerySet[Check]:
    """The most surprising first."""
    checks = Check.objects.filter(study=study, settled=False, surprise__gte=LEAST_SURPRISE)
    return checks.filter(Exists(checkable(study).filter(head=OuterRef("revision")))).order_by("-surprise", "pk")


def check_new_approvals(study: Study) -> None:
    if (live := live_model(study.pk)) and unseen_by(live).exists():
        enqueue(CHECK_UNSEEN, study=study)


def training_patients(study: Study) -> list[int]:
    is_traced = Exists(Frame.objects.released().filter(patient=OuterRef("pk"), status=Frame.Status.APPROVED))
    return sorted(study.patients.filter(is_traced, split=Patient.Split.TRAIN).values_list("pk", flat=True))


@transaction.atomic
def check_all(*, study: Study, by: User | None) -> list[Job]:
    """One job for each fold of the training patients, so that a round never waits behind them all."""
    patients = len(training_patients(study))
    if patients < 2:
        raise Refusal("Checking tracings needs approved ones from at least two training patients.")
    check_new_approvals(study)
    return [enqueue(CHECK_FOLD, study=study, by=by, fold=fold) for fold in range(min(FOLDS, patients))]


@transaction.atomic
def settle(*, check: Check, reviewer: User, reopen: bool) -> None:
    """Uphold the approved revision, or send its frame back to review."""
    frame = lock(check.revision.tracing.frame_id)
    if not disputes(check.study).filter(pk=check.pk).update(settled=True):
        raise Refusal("This dispute has been settled, or its frame has changed.")
    if reopen:
        decisions.reopen(frame=frame, reviewer=reviewer)
    else:
        audit.record("upheld", check.revision, by=reviewer, study_id=check.study_id)
