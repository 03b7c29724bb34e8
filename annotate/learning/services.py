"""What pages, the API and commands ask of the models. The work itself runs in jobs, which load torch."""

from collections.abc import Mapping
from dataclasses import replace

from django.db import transaction
from django.db.models import Exists, OuterRef

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Patient, Recording
from annotate.jobs.models import Job
from annotate.jobs.services import JobKind, enqueue
from annotate.learning.models import Disagreement, ModelVersion, Prediction, Round, SnapshotFrame, TrainingRun
from annotate.review.services.queue import reorder
from annotate.studies.models import Study
from annotate.tracing.models import Assignment, Revision, Tracing
from mlcore import masks, recipes, selection
from mlcore.errors import Refusal
from mlcore.settings import chosen

RETRAIN = JobKind("Retrain", "annotate.learning.training.retrain", Job.Queue.TRAIN, joins_running=True)
CROSS_VALIDATE = replace(
    RETRAIN, title="Cross-validate", handler="annotate.learning.trials.cross_validate", priority=-1
)
SEARCH = replace(CROSS_VALIDATE, title="Search", handler="annotate.learning.trials.search")
MEASURES = {
    recipes.SEGMENTATION: "Dice",
    recipes.FINDING: "sensitivity",
    recipes.COMPOSITION: "accuracy",
    recipes.CLICKS: "clicks",
}
USUAL_FOLDS, MOST_FOLDS, MOST_TRIALS, HIGHEST_SEED = 3, 10, 200, 2**31 - 1
NEXT_ROUND = JobKind("Choose the next round", "annotate.rounds.choosing.next_round", Job.Queue.TRAIN, priority=2)
COMPARE = JobKind("Compare tracings with the model", "annotate.learning.predictions.compare", Job.Queue.TRAIN, 1)
FEWEST_WAITING = 10
"""When fewer frames wait, the next round is chosen, so that it is ready before tracers run out."""


@transaction.atomic
def retrain(
    *,
    study: Study,
    by: User | None,
    recipe: str = "",
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    folds: int = 0,
    trials: int = 0,
    as_default: bool = False,
    is_automatic: bool = False,
) -> Job:
    """Train one recipe; or, without one, the study's default models and then the next round.

    With `folds`, only cross-validate it. With `trials`, first search for the settings that were not given.
    """
    kind, given = RETRAIN, {}
    if not 0 <= seed <= HIGHEST_SEED:
        raise Refusal(f"The seed must be from 0 to {HIGHEST_SEED}.")
    if recipe:
        if not (asked := recipes.recipe(recipe)).suits(radiographs=study.is_radiograph):
            suited = ", ".join(each.name for each in recipes.suited(radiographs=study.is_radiograph))
            raise Refusal(f"The recipe {recipe} is not for {study.modality} studies. Choose from {suited}.")
        given = {name: value for name, value in chosen(asked.settings, settings).items() if name in (settings or {})}
        kind = _kind(asked, given, folds, trials, as_default)
    elif settings or folds or trials or as_default:
        raise Refusal("Name the recipe that these choices are for.")
    if missing := missing_labels(study):
        raise Refusal(missing)
    folds = folds or (USUAL_FOLDS if trials else 0)
    arguments = {"settings": given, "seed": seed, "folds": folds, "trials": trials, "as_default": as_default}
    job = enqueue(kind, study=study, by=by, recipe=recipe, **arguments)
    TrainingRun.objects.get_or_create(job=job, defaults={"is_automatic": is_automatic})
    return job


def _kind(recipe: recipes.Recipe, given: Mapping[str, object], folds: int, trials: int, as_default: bool) -> JobKind:
    if not (folds or trials):
        return replace(RETRAIN, title=f"Train {recipe.name}")
    if not recipe.can_be_folded:
        raise Refusal(f"The recipe {recipe.name} cannot be cross-validated or searched.")
    if folds and not 2 <= folds <= MOST_FOLDS:
        raise Refusal(f"The number of folds must be from 2 to {MOST_FOLDS}.")
    if not trials:
        if as_default:
            raise Refusal("Cross-validation keeps no model, so it cannot set the default. Train the recipe instead.")
        return replace(CROSS_VALIDATE, title=f"Cross-validate {recipe.name}")
    if not 2 <= trials <= MOST_TRIALS:
        raise Refusal(f"The number of trials must be from 2 to {MOST_TRIALS}.")
    if not recipe.searched(given):
        raise Refusal(f"The recipe {recipe.name} has no setting left for a search to vary.")
    return replace(SEARCH, title=f"Search {recipe.name}")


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
    if not version.may_go_live:
        raise Refusal(f"{version} has not needed fewer clicks than the stock decoder on validation patients.")
    lock_models(version.study)
    if live_model(version.study_id, version.task) != version:
        switch_to(version, by)
        if version.task == recipes.SEGMENTATION:
            request_round(study=version.study, by=by)


def switch_to(version: ModelVersion, by: User | None) -> None:
    """Call under `lock_models`."""
    ModelVersion.objects.filter(study=version.study, task=version.task, live=True).update(live=False)
    version.live = version.has_been_live = True
    version.save(update_fields=["live", "has_been_live"])
    if version.task == recipes.SEGMENTATION:
        _prune_predictions(version)
    audit.record("made live", version, by=by, study_id=version.study_id)
    waiting = Tracing.objects.filter(study=version.study, state=Tracing.State.SUBMITTED)
    if version.task == recipes.SEGMENTATION and waiting.exists():
        enqueue(COMPARE, study=version.study)


def _prune_predictions(live: ModelVersion) -> None:
    """Other models keep only their answers for the frames that their rounds chose."""
    chosen_by_it = Assignment.objects.filter(frame=OuterRef("frame"), round__model=OuterRef("model"))
    Prediction.objects.filter(~Exists(chosen_by_it), model__study=live.study_id).exclude(model=live).delete()


def request_round(*, study: Study, by: User | None, strategy: str = "") -> Job:
    """Without a strategy, it keeps the last round's."""
    if not live_model(study.pk):
        raise Refusal("Choosing a round needs a live segmenter. Retrain first.")
    if strategy and selection.strategy(strategy).needs_classifier and not live_model(study.pk, recipes.COMPOSITION):
        raise Refusal("This strategy needs a live classifier. Add lab results and retrain, or choose another.")
    return enqueue(NEXT_ROUND, study=study, by=by, strategy=strategy)


def current_strategy(study_id: int) -> str:
    last = Round.objects.filter(study=study_id, strategy__in=selection.STRATEGIES).last()
    return last.strategy if last else selection.DEFAULT


def top_up(study: Study) -> None:
    if _needs_round(study.pk):
        enqueue(NEXT_ROUND, study=study, strategy="")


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
    top_up(tracing.study)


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


def before_merge(mistyped: Patient, into: Patient, **_: object) -> None:
    """Void each score that turns out to have had one patient on both sides."""
    theirs = SnapshotFrame.objects.filter(frame__patient__in=[mistyped, into])
    shaped_it = theirs.filter(snapshot=OuterRef("snapshot")).exclude(split=Patient.Split.TEST)
    both_sides = theirs.filter(Exists(shaped_it.exclude(split=OuterRef("split")))).exclude(split=Patient.Split.TRAIN)
    for snapshot, other_split in both_sides.values_list("snapshot", "split").distinct():
        for version in ModelVersion.objects.filter(snapshot=snapshot):
            version.scores[other_split], version.scores_voided = {}, True
            # Its model card quotes those scores.
            version.package = ""
            version.save(update_fields=["scores", "scores_voided", "package"])


def _needs_round(study_id: int) -> bool:
    opened = Exists(Tracing.objects.filter(frame=OuterRef("frame")))
    if Assignment.objects.filter(~opened, study=study_id, done=False)[:FEWEST_WAITING].count() == FEWEST_WAITING:
        return False
    last = last_job(NEXT_ROUND, study_id)
    if last is None or (last.is_finished and last.result.get("more", True)):
        return True
    # The last round took all that was worth tracing, so only new recordings can fill another.
    return last.is_finished and Recording.objects.filter(study=study_id, confirmed_at__gt=last.created_at).exists()
