"""A classifier's predictions for the study's own specimens."""

import base64
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache

import numpy as np

from annotate.cases.models import Patient, Specimen
from annotate.jobs.models import Job
from annotate.jobs.running import Run
from annotate.jobs.services import enqueue
from annotate.learning.models import ModelVersion
from annotate.learning.services import live_model
from annotate.learning.shots import loaded
from annotate.specimens import jobs, predictions
from annotate.specimens.calls import specimens_of
from annotate.specimens.models import SpecimenPrediction, classifier_saw
from annotate.specimens.work import stones
from mlcore.composition import baselines
from mlcore.errors import Refusal
from mlcore.evaluation.classes import Caller
from mlcore.examples import KnownStone
from mlcore.media.overlay import heat_png
from mlcore.recipes import Classifier


def explain(run: Run) -> None:
    """One specimen that somebody is looking at, with its maps."""
    study, asked = run.job.study, run.job.arguments
    model = study.models.get(pk=asked["model"])
    if specimen := specimens_of(study).filter(pk=asked["specimen"]).first():
        made = _predict(specimen, model, live_model(study.pk), run.progress, with_maps=True)
        with run.finishing():
            _keep([made])


def catch_up(run: Run) -> None:
    """Every specimen that can be compared with something, a slice at a time."""
    study, asked = run.job.study, run.job.arguments
    model, segmenter = study.models.get(pk=asked["model"]), live_model(study.pk)
    every = predictions.worth_predicting(study).select_related("procedure").order_by("pk")
    waiting = list(every.filter(pk__gt=asked["after"])) if model.live else []
    stamps = dict(SpecimenPrediction.objects.filter(model=model).values_list("specimen", "stamp"))
    made, total, deadline = [], every.count(), time.monotonic() + jobs.SECONDS_PER_SLICE
    # Somebody is waiting at a specimen's page for each of these.
    wanted_now = Job.objects.due().filter(handler=jobs.EXPLAIN.handler)
    while waiting:
        run.progress(total - len(waiting), total)
        specimen = waiting.pop(0)
        if stamps.get(specimen.pk) != predictions.stamp_of(specimen, segmenter):
            made.append(_predict(specimen, model, segmenter, lambda done, total: None, with_maps=False))
        if time.monotonic() > deadline or wanted_now.exists():
            break
    with run.finishing():
        _keep(made)
        if waiting:
            enqueue(jobs.CATCH_UP, study=study, **asked | {"after": specimen.pk})


def _predict(
    specimen: Specimen,
    model: ModelVersion,
    segmenter: ModelVersion | None,
    progress: Callable[[int, int], None],
    *,
    with_maps: bool,
) -> SpecimenPrediction:
    classifier: Classifier = loaded(model)
    made = SpecimenPrediction(specimen=specimen, model=model, stamp=predictions.stamp_of(specimen, segmenter))
    made.heat_method = classifier.saliency_method if with_maps else ""
    sightings = stones.traced(specimen, model)
    if not sightings and segmenter:
        sightings, made.segmenter = stones.outlined(specimen, model, segmenter), segmenter
    if not sightings:
        return made
    votes = list(classifier.follow(sightings))
    call = votes[-1][1]
    for done, (sighting, (alone, so_far)) in enumerate(zip(sightings, votes, strict=True)):
        progress(done, len(sightings))
        heat = heat_png(classifier.saliency(sighting, call.likeliest)) if with_maps else b""
        made.sights.append(
            {"frame": stones.frame_of(sighting).pk, "mask": sighting.counts, "heat": base64.b64encode(heat).decode()}
            | {"alone": asdict(alone), "so_far": asdict(so_far)}
        )
    summed = np.sum([classifier.descriptor(sighting) for sighting in sightings], axis=0)
    made.descriptor = (summed / (np.linalg.norm(summed) or 1)).astype(np.float16).tobytes()
    made.call, made.cover = asdict(call), stones.frame_of(max(sightings, key=stones.area_of))
    procedure = specimen.procedure
    if not Patient.objects.filter(classifier_saw(model.snapshot_id, procedure.patient_id)).exists():
        stone = KnownStone(sightings, "", procedure.patient_id, procedure.scope)
        made.baselines = {name: asdict(baseline(stone)) for name, baseline in _baselines(model).items()}
    return made


@lru_cache(maxsize=2)
def _baselines(model: ModelVersion) -> dict[str, Caller]:
    """Fitted again from the model's own training stones, whose features are kept."""
    training = [stone for _, stone in stones.given_to(model, Patient.Split.TRAIN)]
    try:
        return baselines.train(training, seed=model.seed, progress=lambda done, total: None)
    except Refusal:
        # Too many of its patients have since been removed. Without baselines, its predictions are not scored.
        return {}


def _keep(made: list[SpecimenPrediction]) -> None:
    """Each replaces its model's earlier one. A specimen that was merged away meanwhile gets none."""
    locked = Specimen.objects.select_for_update(no_key=True).filter(pk__in=[each.specimen_id for each in made])
    present = set(locked.order_by("pk").values_list("pk", flat=True))
    for each in made:
        if each.specimen_id in present:
            SpecimenPrediction.objects.filter(specimen=each.specimen_id, model=each.model).delete()
            each.save()
