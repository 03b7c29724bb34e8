"""The Retrain job. No model is written until its last transaction, so a run that dies leaves none half made."""

import logging
import platform
import time
from dataclasses import dataclass, replace
from importlib import metadata
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import Max

from annotate.accounts import audit
from annotate.jobs.running import Run
from annotate.learning import journal, policies, scoring, services, turns
from annotate.learning.models import ModelVersion, Snapshot
from annotate.learning.scoring.gate import Assessment
from annotate.learning.snapshots import Labels
from annotate.runtime import outages
from mlcore import recipes
from mlcore.errors import Refusal

_PACKAGES = ("lithotrace", "torch", "numpy", "scikit-learn", "transformers")
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    recipe: recipes.Recipe
    model: recipes.Model
    rival: ModelVersion | None
    assessment: Assessment
    seconds: float


def retrain(run: Run) -> None:
    study, asked = run.job.study, run.job.arguments["recipe"]
    # The snapshot waits for the turn, so that it holds what was approved meanwhile.
    with journal.opened(run) as notes, turns.turn(run):
        if not asked and not notes.row.fingerprint:
            policies.start_counting(study)
        plan = {asked: run.job.arguments["settings"]} if asked else policies.default_recipes(study)
        train(notes, notes.labels(), plan)
    policies.retrain_if_due(study)


def train(notes: journal.Journal, labels: Labels, plan: dict[str, dict[str, Any]]) -> None:
    """Train, score and gate each recipe of the plan with its settings, and end the job."""
    run, study, asked = notes.run, notes.run.job.study, notes.run.job.arguments["recipe"]
    candidates: list[Candidate] = []
    skipped = {}
    with turns.turn(run):
        for name, settings in plan.items():
            recipe = recipes.recipe(name)
            try:
                candidates.append(_candidate(notes, recipe, settings, labels))
            except Refusal as refusal:
                # Lab results may come months after tracing, and the segmenter should not wait for them.
                if asked or recipe.task == recipes.SEGMENTATION:
                    raise
                skipped[name] = str(refusal)
    with run.finishing() as result:
        services.lock_models(study)
        snapshot = labels.save()
        result["models"] = [_save(run, candidate, snapshot).pk for candidate in candidates]
        result["skipped"] = skipped
        result["round_job"] = None if asked else services.request_round(study=study, by=run.job.started_by).pk
        if run.job.arguments["as_default"]:
            policies.use_by_default(study=study, recipe=asked, settings=plan[asked], by=run.job.started_by)


def _candidate(notes: journal.Journal, recipe: recipes.Recipe, settings: dict[str, Any], labels: Labels) -> Candidate:
    run, task, name = notes.run, scoring.of(recipe.judged_as), ModelVersion.Task(recipe.task).label.lower()
    finished, started = f"{recipe.name}, finished", time.monotonic()
    details = notes.row.checkpoints.get(finished)
    if details and details["given"] == settings and (data := notes.kept(finished)):
        model, started = recipe.trainer.load(data, details["settings"]), started - details["seconds"]
    else:
        model = notes.train(recipe.name, recipe, task.examples(labels), settings, f"Training the {name}")
        notes.keep(finished, model.dump(), given=settings, settings=model.settings, seconds=time.monotonic() - started)
        notes.drop(recipe.name)
    rival = services.live_model(run.job.study_id, recipe.task)
    try:
        assessment = task.assess(model, labels, rival, run.progress)
    except Exception as error:
        if rival is None or outages.cause(error):
            raise
        # A live model whose file is lost, or which an upgrade broke, must not fail every run that could replace it.
        logger.exception("The comparison with model %s failed.", rival.pk)
        verdict = f"It did not go live: {rival} could not be run to compare them."
        assessment = replace(task.assess(model, labels, None, run.progress), goes_live=False, verdict=verdict)
    return Candidate(recipe, model, rival, assessment, time.monotonic() - started)


def _save(run: Run, candidate: Candidate, snapshot: Snapshot) -> ModelVersion:
    study, task, assessment = run.job.study, candidate.recipe.task, candidate.assessment
    is_same_rival = services.live_model(study.pk, task) == candidate.rival
    # Named after the job, so that a second attempt replaces the file of one that died here.
    suffix = "onnx" if task == recipes.CLICKS else "safetensors"
    name = f"models/{study.pk}/{run.job.pk}-{candidate.recipe.name}.{suffix}"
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
        seed=run.job.arguments["seed"],
        versions={"python": platform.python_version(), **{package.name: package.version for package in packages}},
        weights=default_storage.save(name, ContentFile(candidate.model.dump())),
        scores=assessment.scores,
        verdict=assessment.verdict if is_same_rival else "It did not go live: the live model was changed meanwhile.",
        run_id=run.job.pk,
        seconds=candidate.seconds,
        trained_by=run.job.started_by,
    )
    assessment.keep(version)
    audit.record("trained", version, by=run.job.started_by, study_id=study.pk)
    if assessment.goes_live and is_same_rival:
        services.switch_to(version, run.job.started_by)
    return version
