"""Merging two specimens moves their rows here to the survivor, so none is unique to its specimen."""

from typing import ClassVar

import pgtrigger
from django.conf import settings
from django.db import models
from django.db.models import Exists, OuterRef, Q

from annotate.cases.models import Frame, Patient, Recording, Specimen
from annotate.labs.models import Disclosure
from annotate.learning.models import ModelVersion, SnapshotFrame, SnapshotSpecimen


class VisualCallQuerySet(models.QuerySet["VisualCall"]):
    def with_blindness(self) -> "VisualCallQuerySet":
        """Set `blind`. It is derived, so that it stays true when specimens are merged."""
        own = Disclosure.objects.filter(specimen=OuterRef("specimen"), user=OuterRef("user"))
        return self.annotate(blind=~Exists(own.filter(at__lt=OuterRef("created_at"))))


class VisualCall(models.Model):
    """What a urologist takes a stone to be, by eye."""

    specimen = models.ForeignKey(Specimen, models.CASCADE, related_name="visual_calls")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    composition = models.CharField(max_length=60)
    """A class of the study's rule at the time."""
    daudon = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = VisualCallQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        triggers: ClassVar = [pgtrigger.ReadOnly(name="immutable", exclude=["specimen"])]


def classifier_saw(snapshot: int | OuterRef, patient: int | OuterRef) -> Exists:
    """Validation patients count as seen, because they choose among models."""
    rows = SnapshotSpecimen.objects.filter(snapshot=snapshot, result__specimen__procedure__patient=patient)
    return Exists(rows.exclude(split=Patient.Split.TEST))


class SpecimenPredictionQuerySet(models.QuerySet["SpecimenPrediction"]):
    def with_exposure(self) -> "SpecimenPredictionQuerySet":
        """Set `seen`: the classifier, or the segmenter that drew its masks, had met the patient."""
        patient = OuterRef("specimen__procedure__patient")
        outlined = SnapshotFrame.objects.filter(snapshot=OuterRef("segmenter__snapshot"), frame__patient=patient)
        by_segmenter = Exists(outlined.exclude(split=Patient.Split.TEST))
        # A model that stays live, or is brought back, was chosen on the validation patients of later runs too.
        chose_it = SnapshotSpecimen.objects.filter(
            result__specimen__procedure__patient=patient,
            split=Patient.Split.VALIDATION,
            snapshot__models__task=ModelVersion.Task.COMPOSITION,
            snapshot__created_at__lt=OuterRef("created_at"),
        )
        by_classifier = classifier_saw(OuterRef("model__snapshot"), patient) | Exists(chose_it)
        return self.annotate(seen=Q(by_classifier) | Q(by_segmenter))


class SpecimenPrediction(models.Model):
    """A classifier's answer for one specimen. It is research output: nothing learns from it or exports it."""

    specimen = models.ForeignKey(Specimen, models.CASCADE, related_name="predictions")
    model = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    segmenter = models.ForeignKey(ModelVersion, models.CASCADE, null=True, related_name="+")
    """The model that found the stone, where nobody had traced it."""
    stamp = models.CharField(max_length=32)
    """A digest of the frames and tracings that it rests on."""
    call = models.JSONField(null=True)
    """A `Call`, or None if no frame shows the stone."""
    baselines = models.JSONField(default=dict)
    """Each baseline's `Call`, for a patient whom the classifier never saw."""
    sights = models.JSONField(default=list)
    """In order of time: `frame`, `mask`, the calls `alone` and `so_far`, and `heat`, a PNG that holds no pixels."""
    heat_method = models.CharField(max_length=40, blank=True)
    """Empty until the maps are made, which is when somebody first looks."""
    descriptor = models.BinaryField(null=True)
    """A unit vector, float16."""
    cover = models.ForeignKey(Frame, models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    objects = SpecimenPredictionQuerySet.as_manager()


class MapPoint(models.Model):
    """Where one sighting lies on a classifier's UMAP."""

    model = models.ForeignKey(ModelVersion, models.CASCADE, related_name="map_points")
    frame = models.ForeignKey(Frame, models.CASCADE, related_name="+")
    specimen = models.ForeignKey(Specimen, models.CASCADE, related_name="+")
    composition = models.CharField(max_length=60)
    """The lab's class when the model was trained."""
    x = models.FloatField()
    y = models.FloatField()


class Analysis(models.Model):
    """The live models run over a whole video. It is deleted, with its files, when the blanking changes."""

    recording = models.OneToOneField(Recording, models.CASCADE, related_name="analysis")
    segmenter = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    classifier = models.ForeignKey(ModelVersion, models.CASCADE, null=True, related_name="+")
    votes = models.JSONField(null=True)
    """In order of time: `time_ms`, and the calls `alone` and `so_far`. None until they are counted."""
    parts = models.JSONField(default=list)
    """The stored pieces of a video that is still being made."""
    frames_drawn = models.PositiveIntegerField(default=0)
    video = models.FileField(max_length=200, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)


class Look(models.Model):
    """The segmenter's answer at one moment of an analysis."""

    analysis = models.ForeignKey(Analysis, models.CASCADE, related_name="looks")
    time_ms = models.PositiveBigIntegerField()
    masks = models.JSONField()
    """Counts by label id, for the labels that it found."""
    stone_share = models.FloatField()
    """Of the scope's field."""

    class Meta:
        ordering = ["time_ms"]
        constraints = [models.UniqueConstraint(fields=["analysis", "time_ms"], name="one_look_per_time")]
