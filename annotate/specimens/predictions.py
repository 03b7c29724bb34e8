"""Stored predictions, as pages and the API read them. Asking for one that is missing or out of date queues it."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet

from annotate.accounts.models import User
from annotate.cases.models import Frame, Recording, Specimen
from annotate.jobs.models import Job
from annotate.labs import blinding
from annotate.labs.classes import current_results, specimen_classes
from annotate.learning.models import ModelVersion
from annotate.learning.services import live_model
from annotate.specimens import jobs
from annotate.specimens.calls import specimens_of
from annotate.specimens.models import MapPoint, SpecimenPrediction, VisualCall
from annotate.studies.models import Study
from annotate.tracing.models import Tracing
from annotate.tracing.services.counts import approvals_stamp
from mlcore import recipes

RESEARCH_ONLY = "Research output. It is not a diagnosis, and it never becomes ground truth."
MOST_SIMILAR = 6


@dataclass(frozen=True)
class Neighbour:
    specimen: Specimen
    cover: Frame
    composition: str
    similarity: float


def recordings_of(specimen: Specimen) -> QuerySet[Recording]:
    """Those that name it, and those that name none if it is its procedure's only one."""
    shows = Q(specimen=specimen)
    if specimen.procedure.specimens.count() == 1:
        shows |= Q(specimen=None)
    return specimen.procedure.recordings.filter(shows, confirmed_at__isnull=False, radiograph=False)


def stamp_of(specimen: Specimen, segmenter: ModelVersion | None) -> str:
    frames = Frame.objects.released().filter(recording__procedure=specimen.procedure_id)
    heads = Tracing.objects.approved().filter(frame__in=frames)
    return _digest(
        sorted(frames.values_list("pk", "pixel_hash", "recording__specimen")),
        sorted(map(str, heads.values_list("head", flat=True))),
        sorted(specimen.procedure.specimens.values_list("pk", flat=True)),
        segmenter and segmenter.pk,
    )


def current(study: Study, specimen: Specimen, model: ModelVersion) -> tuple[SpecimenPrediction | None, Job | None]:
    """The model's prediction with its maps, or else the job that makes it."""
    stamp = stamp_of(specimen, live_model(study.pk))
    rows = SpecimenPrediction.objects.with_exposure().select_related("model", "segmenter").exclude(heat_method="")
    if found := rows.filter(specimen=specimen, model=model, stamp=stamp).last():
        return found, None
    return None, jobs.wanted(jobs.EXPLAIN, study, specimen=specimen.pk, model=model.pk, stamp=stamp)


def worth_predicting(study: Study) -> QuerySet[Specimen]:
    """Those that have a lab result or a call to be compared with."""
    has_result = Exists(current_results(study).filter(specimen=OuterRef("pk")))
    return specimens_of(study).filter(has_result | Exists(VisualCall.objects.filter(specimen=OuterRef("pk"))))


def catch_up(study: Study) -> Job | None:
    """The job that brings the live classifier's predictions up to date, unless they are."""
    if not (model := live_model(study.pk, recipes.COMPOSITION)):
        return None
    segmenter = live_model(study.pk)
    stamp = _digest(
        list(worth_predicting(study).order_by("pk").values_list("pk", flat=True)),
        approvals_stamp(study),
        study.recordings.aggregate(Count("confirmed_at"), Max("confirmed_at"), Count("specimen")),
        segmenter and segmenter.pk,
    )
    job = jobs.latest(jobs.CATCH_UP, study, model=model.pk, stamp=stamp)
    if job and job.state == Job.State.DONE:
        return None
    return job or jobs.wanted(jobs.CATCH_UP, study, model=model.pk, stamp=stamp, after=0)


def similar(study: Study, prediction: SpecimenPrediction, user: User) -> tuple[list[Neighbour], int]:
    """Other patients' stones that have a class from the lab, and how many closer ones are hidden from this person."""
    if prediction.descriptor is None:
        return [], 0
    others = SpecimenPrediction.objects.filter(model=prediction.model, cover__recording__confirmed_at__isnull=False)
    others = others.exclude(specimen__procedure__patient=prediction.specimen.procedure.patient_id)
    classes = {specimen: lab.name for specimen, lab in specimen_classes(study).items()}
    own, visible = _vector(prediction.descriptor), set(blinding.open_to(user))
    ranked = sorted(
        (-float(own @ _vector(descriptor)), pk, specimen)
        for pk, specimen, descriptor in others.values_list("pk", "specimen", "descriptor")
        if classes.get(specimen)
    )
    chosen = [each for each in ranked if each[2] in visible][:MOST_SIMILAR]
    rows = others.select_related("specimen__procedure__patient", "cover").defer("sights", "descriptor", "cover__vector")
    found: dict[int, Any] = rows.in_bulk([pk for _, pk, _ in chosen])
    neighbours = [
        Neighbour(found[pk].specimen, found[pk].cover, str(classes[owner]), -gap) for gap, pk, owner in chosen
    ]
    return neighbours, sum(specimen not in visible for _, _, specimen in ranked[:MOST_SIMILAR])


def map_of(version: ModelVersion, user: User) -> tuple[list[MapPoint], int, Job | None]:
    """The points that this person may see, how many they may not, and the job that draws a map that is missing.

    A point's place gives its class away as surely as its colour does, so hidden specimens are left off.
    """
    if not version.map_points.exists():
        return [], 0, jobs.wanted(jobs.MAP, version.study, model=version.pk)
    points = version.map_points.filter(frame__recording__confirmed_at__isnull=False)
    shown = points.filter(specimen__in=blinding.open_to(user)).select_related("specimen__procedure__patient")
    listed = list(shown.order_by("pk"))
    return listed, points.count() - len(listed), None


def _vector(stored: Any) -> np.ndarray:
    return np.frombuffer(stored, np.float16).astype(np.float32)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
