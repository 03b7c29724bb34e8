"""What pages, the API and commands ask of the models. The work itself runs in jobs, which load torch."""

from django.db import transaction
from django.db.models import Exists, OuterRef

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Patient, Recording
from annotate.jobs.models import Job
from annotate.jobs.services import JobKind, enqueue
from annotate.learning.models import Disagreement, ModelVersion, Prediction, SnapshotFrame
from annotate.review.services.queue import reorder
from annotate.studies.models import Study
from annotate.tracing.models import Assignment, Revision, Tracing
from mlcore import masks, recipes
from mlcore.errors import Refusal

RETRAIN = JobKind("Retrain", "annotate.learning.training.retrain", Job.Queue.TRAIN, joins_running=True)
NEXT_ROUND = JobKind("Choose the next round", "annotate.learning.rounds.next_round", Job.Queue.TRAIN, priority=2)
COMPARE = JobKind("Compare tracings with the model", "annotate.learning.predictions.compare", Job.Queue.TRAIN, 1)
FEWEST_WAITING = 10
"""When fewer frames wait, the next round is chosen, so that it is ready before tracers run out."""


def retrain(*, study: Study, by: User | None, recipe: str = "") -> Job:
    """Train one recipe; or, without one, the default models and then the next round."""
    if recipe:
        recipes.recipe(recipe)
    if missing := missing_labels(study):
        raise Refusal(missing)
    return enqueue(RETRAIN, study=study, by=by, recipe=recipe)


def missing_labels(study: Study) -> str:
    """What must happen before anything can be trained; empty if nothing."""
    truth = Tracing.objects.ground_truth().filter(study=study, head__outcome=Revision.Outcome.TRACED)
    if truth.filter(frame__patient__split=Patient.Split.TRAIN).exists():
        return ""
    need = "Training needs at least one approved shape on a training patient's frame."
    tracings = Tracing.objects.filter(study=study, practice=False, frame__patient__split=Patient.Split.TRAIN)
    if tracings.approved().filter(frame__recording__confirmed_at=None).exists():
        return f"{need} The approved frames are waiting for their blanking to be confirmed."
    if waiting := tracings.filter(state=Tracing.State.SUBMITTED).count():
        return f"{need} Review the tracings that are waiting ({waiting})."
    if truth.exists():
        return f"{need} So far, only validation and test patients have any. Trace frames of another patient."
    return f"{need} Trace and approve some frames, or import tracings."


def live_model(study_id: int, task: str = recipes.SEGMENTATION) -> ModelVersion | None:
    return ModelVersion.objects.filter(study=study_id, task=task, live=True).first()


def last_job(kind: JobKind, study_id: int) -> Job | None:
    return Job.objects.filter(study=study_id, handler=kind.handler).order_by("pk").last()


def lock_models(study: Study) -> None:
    """Changes of the live models, and new rounds, take turns."""
    Study.objects.select_for_update(no_key=True).get(pk=study.pk)


@transaction.atomic
def make_live(*, version: ModelVersion, by: User | None) -> None:
    """An admin's choice, as when going back. Frames that nobody has started get this model's pre-fills."""
    lock_models(version.study)
    if live_model(version.study_id, version.task) != version:
        switch_to(version, by)
        if version.task == recipes.SEGMENTATION:
            request_round(study=version.study, by=by)


def switch_to(version: ModelVersion, by: User | None) -> None:
    """Call under `lock_models`."""
    ModelVersion.objects.filter(study=version.study, task=version.task, live=True).update(live=False)
    version.live = True
    version.save(update_fields=["live"])
    audit.record("made live", version, by=by, study_id=version.study_id)
    waiting = Tracing.objects.filter(study=version.study, state=Tracing.State.SUBMITTED)
    if version.task == recipes.SEGMENTATION and waiting.exists():
        enqueue(COMPARE, study=version.study)


def request_round(*, study: Study, by: User | None) -> Job:
    if not live_model(study.pk):
        raise Refusal("Choosing a round needs a live segmenter. Retrain first.")
    return enqueue(NEXT_ROUND, study=study, by=by)


def after_submission(tracing: Tracing, **_: object) -> None:
    """Rank the tracing for review, and keep the queue filled."""
    if not (live := live_model(tracing.study_id)):
        return
    if tracing.tracer_id is None:
        # An import's transaction is long, and would hold the job's lock against every tracer who submits.
        study = tracing.study
        transaction.on_commit(lambda: enqueue(COMPARE, study=study))
        return
    if tracing.head and (prediction := Prediction.objects.filter(frame=tracing.frame_id, model=live).first()):
        record_disagreement(tracing.head, prediction)
    else:
        enqueue(COMPARE, study=tracing.study)
    if _needs_round(tracing.study_id):
        enqueue(NEXT_ROUND, study=tracing.study)


def record_disagreement(revision: Revision, prediction: Prediction) -> None:
    """Only labels that the model knows and the revision fully traced can be compared."""
    frame, shapes = revision.tracing.frame, list(revision.shapes.all())
    gaps = {}
    for label, counts in prediction.masks.items():
        if int(label) in revision.complete_labels:
            traced = [shape.mask for shape in shapes if shape.label_id == int(label)]
            gaps[int(label)] = 1 - masks.dice(*masks.overlap(traced, [counts], frame.height, frame.width))
    worst = max(gaps, key=gaps.__getitem__, default=None)
    found = Disagreement(revision=revision, model_id=prediction.model_id, value=max(gaps.values(), default=0))
    found.label_id = worst if found.value else None
    Disagreement.objects.bulk_create(
        [found], update_conflicts=True, unique_fields=["revision"], update_fields=["model", "value", "label"]
    )
    reorder(frame_ids=[frame.pk])


def before_merge(mistyped: Patient, into: Patient, split: str, **_: object) -> None:
    """Void each score that turns out to have had one patient on both sides."""
    theirs = SnapshotFrame.objects.filter(frame__patient__in=[mistyped, into])
    both_sides = theirs.exclude(split=split).filter(snapshot__in=theirs.filter(split=split).values("snapshot"))
    for snapshot, other_split in both_sides.values_list("snapshot", "split").distinct():
        for version in ModelVersion.objects.filter(snapshot=snapshot):
            version.scores[other_split], version.scores_voided = {}, True
            version.save(update_fields=["scores", "scores_voided"])


def _needs_round(study_id: int) -> bool:
    opened = Exists(Tracing.objects.filter(frame=OuterRef("frame")))
    if Assignment.objects.filter(~opened, study=study_id, done=False)[:FEWEST_WAITING].count() == FEWEST_WAITING:
        return False
    last = last_job(NEXT_ROUND, study_id)
    if last is None or (last.is_finished and last.result.get("more", True)):
        return True
    # The last round took all that was worth tracing, so only new recordings can fill another.
    return last.is_finished and Recording.objects.filter(study=study_id, confirmed_at__gt=last.created_at).exists()
