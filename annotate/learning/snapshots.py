"""The approved labels as they stand, cut down to what one retrain can use."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Window
from django.db.models.functions import RowNumber

from annotate.cases.models import Frame, Patient, Specimen
from annotate.labs.classes import specimen_classes
from annotate.learning.models import Snapshot, SnapshotFrame, SnapshotSpecimen
from annotate.learning.shots import StoredShot
from annotate.studies.models import Study
from annotate.tracing.models import Revision, Shape, Tracing
from mlcore import masks
from mlcore.errors import Refusal
from mlcore.examples import KnownStone, Shot, Sighting, TracedFrame

MOST_FRAMES = {Patient.Split.TRAIN: 2000, Patient.Split.VALIDATION: 400, Patient.Split.TEST: 400}
"""These bound a retrain's time and memory, and the embeddings that it needs."""
MOST_SIGHTINGS = 12


@dataclass
class Labels:
    """Examples by split, and the unsaved rows that record them."""

    snapshot: Snapshot
    frames: dict[str, list[TracedFrame]]
    stones: dict[str, list[KnownStone]]
    frame_rows: list[SnapshotFrame]
    specimen_rows: list[SnapshotSpecimen]
    scorable: set[int] = field(default_factory=set)
    """Ids of the frames that were traced with no help from a model."""
    prefill: Callable[[Shot], Mapping[int, str]] | None = None
    """The masks of this run's segmenter, once there is one."""

    def fingerprint(self) -> str:
        """It changes with anything that would change a model or its scores."""
        frames = [(row.revision_id, row.frame.pixel_hash, row.frame.patient_id, row.split) for row in self.frame_rows]
        specimens = [(row.result_id, row.composition, row.split) for row in self.specimen_rows]
        return hashlib.sha256(repr((self.snapshot.study.encoder, frames, specimens)).encode()).hexdigest()

    def save(self) -> Snapshot:
        """Call in a transaction."""
        splits = {frame.patient: split for split, frames in self.frames.items() for frame in frames}
        if dict(Patient.objects.filter(pk__in=splits).values_list("pk", "split")) != splits:
            raise Refusal("Patients were merged or removed during the training, so no model was kept. Retrain again.")
        self.snapshot.save()
        SnapshotFrame.objects.bulk_create(self.frame_rows)
        SnapshotSpecimen.objects.bulk_create(self.specimen_rows)
        return self.snapshot


def take(study: Study, among: QuerySet[Frame] | None = None) -> Labels:
    truth = Tracing.objects.ground_truth().filter(study=study)
    snapshot = Snapshot(study=study, class_grouping=study.class_grouping, class_threshold=study.class_threshold)
    snapshot.approved = truth.count()
    if among is not None:
        truth = truth.filter(frame__in=among)
    labels = Labels(snapshot, {}, {}, [], [])
    classes = specimen_classes(study)
    for split in Patient.Split:
        tracings = _tracings(study, truth, split)
        labels.scorable |= {tracing.frame_id for tracing in tracings if tracing.scorable}
        shapes = _shapes(tracings)
        labels.frames[split] = [traced_frame(study.encoder, tracing, shapes[tracing.head_id]) for tracing in tracings]
        labels.frame_rows += [
            SnapshotFrame(snapshot=snapshot, frame=tracing.frame, revision=tracing.head, split=split)
            for tracing in tracings
        ]
        labels.stones[split] = []
        for specimen, sightings in _sightings(study, tracings, shapes):
            if (lab := classes.get(specimen.pk)) and lab.name:
                procedure = specimen.procedure
                labels.stones[split].append(KnownStone(sightings, lab.name, procedure.patient_id, procedure.scope))
                labels.specimen_rows.append(
                    SnapshotSpecimen(snapshot=snapshot, result_id=lab.result_id, composition=lab.name, split=split)
                )
    return labels


def sightings_in(study: Study, tracings: list[Tracing]) -> Iterator[tuple[Specimen, list[Sighting]]]:
    """Each specimen that the tracings' heads show, as a retrain would take it."""
    return _sightings(study, tracings, _shapes(tracings))


def _tracings(study: Study, truth: QuerySet[Tracing], split: Patient.Split) -> list[Tracing]:
    truth = truth.filter(frame__patient__split=split)
    most = MOST_FRAMES[split]
    if split != Patient.Split.TRAIN:
        chosen = _spread(truth.filter(scorable=True), "frame__lot", most)
    elif len(chosen := _spread(truth, "-pk", most + 1)) > most:
        # Half the room is shared out by label, so that a rare label keeps its frames.
        labels = list(study.labels.all())
        by_label = []
        for label in labels:
            shows = Exists(Revision.shapes.through.objects.filter(revision=OuterRef("head"), shape__label=label))
            by_label += _spread(truth.filter(shows), "-pk", most // 2 // len(labels))
        chosen = list(dict.fromkeys(by_label + chosen))[:most]
    return list(truth.filter(pk__in=chosen).select_related("head", "frame__recording__procedure").order_by("frame_id"))


def _spread(tracings: QuerySet[Tracing], order: str, most: int) -> list[int]:
    """Every patient's first in `order`, then every patient's second, and so on."""
    turn = Window(RowNumber(), partition_by=F("frame__patient"), order_by=order)
    return list(tracings.alias(turn=turn).order_by("turn", order).values_list("pk", flat=True)[:most])


def _shapes(tracings: list[Tracing]) -> dict[UUID | None, list[Shape]]:
    links = Revision.shapes.through.objects.filter(revision__in=[tracing.head_id for tracing in tracings])
    shapes: dict[UUID | None, list[Shape]] = defaultdict(list)
    for link in links.select_related("shape"):
        shapes[link.revision_id].append(link.shape)
    return shapes


def traced_frame(encoder: str, tracing: Tracing, shapes: list[Shape]) -> TracedFrame:
    frame = tracing.frame
    assert tracing.head
    traced = {
        label: masks.union([shape.mask for shape in shapes if shape.label_id == label], frame.height, frame.width)
        for label in tracing.head.complete_labels
    }
    objects = [(shape.label_id, shape.mask) for shape in shapes]
    scope = frame.recording.procedure.scope
    return TracedFrame(StoredShot(frame, encoder), traced, frame.patient_id, objects, scope)


def _sightings(
    study: Study, tracings: list[Tracing], shapes: dict[UUID | None, list[Shape]]
) -> Iterator[tuple[Specimen, list[Sighting]]]:
    """A stone is the specimen that its shape names, or its recording names, or its procedure's only one."""
    stone_labels = set(study.labels.filter(is_stone=True).values_list("pk", flat=True))
    procedures = {tracing.frame.recording.procedure_id for tracing in tracings}
    named = {shape.specimen_id for of_frame in shapes.values() for shape in of_frame}
    specimens = Specimen.objects.filter(Q(procedure__in=procedures) | Q(pk__in=named - {None}))
    specimens_by_id = specimens.select_related("procedure").in_bulk()
    only: dict[int, int | None] = {}
    for specimen in specimens_by_id.values():
        only[specimen.procedure_id] = None if specimen.procedure_id in only else specimen.pk

    seen: dict[int, list[Sighting]] = defaultdict(list)
    for tracing in sorted(tracings, key=lambda tracing: tracing.frame.lot):
        frame, pieces = tracing.frame, defaultdict(list)
        usual = frame.recording.specimen_id or only.get(frame.recording.procedure_id)
        for shape in shapes[tracing.head_id]:
            if shape.label_id in stone_labels and shape.area and (owner := shape.specimen_id or usual):
                pieces[owner].append(shape)
        for owner, many in pieces.items():
            counts = masks.union([shape.mask for shape in many], frame.height, frame.width)
            view = many[0].view if len({shape.view for shape in many}) == 1 else ""
            seen[owner].append(Sighting(StoredShot(frame, study.encoder), counts, view))
    for owner in sorted(seen):
        yield specimens_by_id[owner], seen[owner][:MOST_SIGHTINGS]
