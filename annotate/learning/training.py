"""The Retrain job. Nothing is written until its last transaction, so a run that dies leaves nothing half done."""

import platform
import time
from dataclasses import dataclass
from importlib import metadata

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import Max

from annotate.accounts import audit
from annotate.cases.models import Patient
from annotate.jobs.running import Run
from annotate.learning import scoring, services, snapshots
from annotate.learning.models import ModelVersion, Snapshot
from mlcore import recipes
from mlcore.errors import Refusal

SEED = 0
_PACKAGES = ("lithotrace", "torch", "numpy", "scikit-learn", "transformers")


@dataclass(frozen=True)
class Candidate:
    recipe: recipes.Recipe
    model: recipes.Model
    rival: ModelVersion | None
    assessment: scoring.Assessment
    seconds: float


def retrain(run: Run) -> None:
    study, asked = run.job.study, run.job.arguments["recipe"]
    run.progress(0, 0, "Taking a snapshot of the approved labels")
    labels = snapshots.take(study)
    candidates, skipped = [], {}
    for recipe in map(recipes.recipe, [asked] if asked else recipes.DEFAULTS):
        try:
            candidates.append(_train(run, recipe, labels))
        except Refusal as refusal:
            # Lab results may come months after tracing, and the segmenter should not wait for them.
            if asked or recipe.task == recipes.SEGMENTATION:
                raise
            skipped[recipe.name] = str(refusal)
    with run.finishing() as result:
        services.lock_models(study)
        snapshot = labels.save()
        result["models"] = [_save(run, candidate, snapshot).pk for candidate in candidates]
        result["skipped"] = skipped
        result["round_job"] = None if asked else services.request_round(study=study, by=run.job.started_by).pk


def _train(run: Run, recipe: recipes.Recipe, labels: snapshots.Labels) -> Candidate:
    started = time.monotonic()
    examples = labels.frames if recipe.task == recipes.SEGMENTATION else labels.stones
    message = f"Training the {ModelVersion.Task(recipe.task).label.lower()}"
    run.progress(0, 0, message)
    model = recipe.trainer.train(
        examples[Patient.Split.TRAIN], seed=SEED, progress=lambda done, total: run.progress(done, total, message)
    )
    rival = services.live_model(run.job.study_id, recipe.task)
    assessment = scoring.assess(recipe.task, model, labels, rival, run.progress)
    return Candidate(recipe, model, rival, assessment, time.monotonic() - started)


def _save(run: Run, candidate: Candidate, snapshot: Snapshot) -> ModelVersion:
    study, task, assessment = run.job.study, candidate.recipe.task, candidate.assessment
    is_same_rival = services.live_model(study.pk, task) == candidate.rival
    # Named after the job, so that a second attempt replaces the file of one that died here.
    name = f"models/{study.pk}/{run.job.pk}-{candidate.recipe.name}.safetensors"
    default_storage.delete(name)
    packages = [package for wanted in _PACKAGES for package in metadata.distributions(name=wanted)]
    version = ModelVersion.objects.create(
        study=study,
        task=task,
        number=study.models.filter(task=task).aggregate(last=Max("number", default=0))["last"] + 1,
        snapshot=snapshot,
        recipe=candidate.recipe.name,
        encoder=study.encoder,
        settings=candidate.model.settings,
        seed=SEED,
        versions={"python": platform.python_version(), **{package.name: package.version for package in packages}},
        weights=default_storage.save(name, ContentFile(candidate.model.dump())),
        scores=assessment.scores,
        verdict=assessment.verdict if is_same_rival else "It did not go live: the live model was changed meanwhile.",
        seconds=candidate.seconds,
        trained_by=run.job.started_by,
    )
    audit.record("trained", version, by=run.job.started_by, study_id=study.pk)
    if assessment.goes_live and is_same_rival:
        services.switch_to(version, run.job.started_by)
    return version
