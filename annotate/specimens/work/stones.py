"""Finding a specimen's sightings, and the stones that a model was given."""

from collections.abc import Iterator
from typing import cast

from annotate.cases.models import Frame, Specimen
from annotate.learning import snapshots
from annotate.learning.models import ModelVersion
from annotate.learning.shots import PassingShot, StoredShot, loaded
from annotate.specimens.predictions import recordings_of
from annotate.studies.models import Study
from annotate.tracing.models import Tracing
from mlcore import masks
from mlcore.examples import KnownStone, Outline, Shot, Sighting

_MOST_SEARCHED = 2 * snapshots.MOST_SIGHTINGS


def frame_of(sighting: Sighting) -> Frame:
    return cast(StoredShot, sighting.shot).frame


def stone_labels(study: Study) -> set[int]:
    return set(study.labels.filter(is_stone=True).values_list("pk", flat=True))


def stone_in(outline: Outline, labels: set[int], shot: Shot) -> str:
    return masks.union([outline.masks[label] for label in labels & outline.masks.keys()], shot.height, shot.width)


def area_of(sighting: Sighting) -> int:
    return masks.area(sighting.counts, sighting.shot.height, sighting.shot.width)


def traced(specimen: Specimen, model: ModelVersion) -> list[Sighting]:
    truth = Tracing.objects.ground_truth().filter(frame__recording__procedure=specimen.procedure_id)
    found = snapshots.sightings_in(model.study, list(truth.select_related("frame__recording")))
    return _for(model, dict(found).get(specimen, []))


def outlined(specimen: Specimen, model: ModelVersion, segmenter: ModelVersion) -> list[Sighting]:
    """The largest stones that the segmenter finds in frames spread over the specimen's recordings."""
    frames = Frame.objects.filter(recording__in=recordings_of(specimen)).defer("vector")
    undecided = frames.exclude(status__in=[Frame.Status.APPROVED, Frame.Status.UNUSABLE]).order_by("lot")
    labels = stone_labels(model.study)
    shots = [StoredShot(frame, segmenter.encoder) for frame in undecided[:_MOST_SEARCHED]]
    found = [Sighting(shot, stone_in(loaded(segmenter).predict(shot), labels, shot)) for shot in shots]
    return _for(model, sorted(filter(area_of, found), key=area_of)[-snapshots.MOST_SIGHTINGS :], PassingShot)


def given_to(model: ModelVersion, split: str) -> Iterator[tuple[Specimen, KnownStone]]:
    """The stones of one split of the model's snapshot."""
    classes = dict(model.snapshot.specimens.values_list("result__specimen", "composition"))
    rows = model.snapshot.frames.filter(split=split).select_related("frame__recording").order_by("frame_id")
    as_they_were = [Tracing(frame=row.frame, head_id=row.revision_id) for row in rows]
    for specimen, sightings in snapshots.sightings_in(model.study, as_they_were):
        if name := classes.get(specimen.pk):
            yield (
                specimen,
                KnownStone(_for(model, sightings), name, specimen.procedure.patient_id, specimen.procedure.scope),
            )


def _for(model: ModelVersion, sightings: list[Sighting], kind: type[StoredShot] = StoredShot) -> list[Sighting]:
    """In order of time, and with the model's own encoder, which the study may since have changed."""
    ordered = sorted(sightings, key=lambda each: (frame_of(each).recording_id, frame_of(each).time_ms))
    return [each._replace(shot=kind(frame_of(each), model.encoder)) for each in ordered]
