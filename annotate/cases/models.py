import random

import numpy as np
from django.conf import settings
from django.db import models
from django.db.models.functions import Lower
from PIL import Image

from mlcore.masks import Picture


class Side(models.TextChoices):
    LEFT = "left"
    RIGHT = "right"


class Patient(models.Model):
    class Split(models.TextChoices):
        TRAIN = "train"
        VALIDATION = "validation"
        TEST = "test"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="patients")
    code = models.CharField("study code", max_length=64)
    split = models.CharField(max_length=10, choices=Split)
    """Given once and kept."""
    stratum = models.CharField(max_length=60, blank=True)
    """The class, if it was known, within which the split was balanced."""
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint("study", Lower("code"), name="one_patient_per_code")]


class Procedure(models.Model):
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="procedures")
    name = models.CharField(max_length=64, blank=True)
    side = models.CharField(max_length=5, choices=Side, blank=True)
    scope = models.CharField("scope model", max_length=80, blank=True)
    site = models.CharField(max_length=80, blank=True)
    age = models.PositiveSmallIntegerField(null=True, blank=True)
    bmi = models.FloatField("BMI", null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["patient", "name"], name="one_procedure_per_name")]


class Specimen(models.Model):
    procedure = models.ForeignKey(Procedure, models.CASCADE, related_name="specimens")
    name = models.CharField(max_length=64, blank=True)
    size_mm = models.FloatField("stone size (mm)", null=True, blank=True)
    density_hu = models.IntegerField("density (HU)", null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["procedure", "name"], name="one_specimen_per_name")]


class Papilla(models.Model):
    class Pole(models.TextChoices):
        UPPER = "upper"
        MIDDLE = "middle"
        LOWER = "lower"

    procedure = models.ForeignKey(Procedure, models.CASCADE, related_name="papillae")
    side = models.CharField(max_length=5, choices=Side)
    pole = models.CharField(max_length=6, choices=Pole)
    number = models.PositiveSmallIntegerField()
    grades = models.JSONField(default=dict)
    """The chosen value of each of the study's attributes, by name."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["procedure", "side", "pole", "number"], name="one_papilla_per_place")
        ]


class Batch(models.Model):
    """Files that arrived together, and whose blanking is confirmed together."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="batches")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)


class Recording(models.Model):
    """One file: a video, a stack or a still."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="recordings")
    procedure = models.ForeignKey(Procedure, models.CASCADE, related_name="recordings")
    batch = models.ForeignKey(Batch, models.PROTECT, related_name="recordings")
    specimen = models.ForeignKey(Specimen, models.SET_NULL, null=True, blank=True, related_name="recordings")
    papilla = models.ForeignKey(Papilla, models.SET_NULL, null=True, blank=True, related_name="recordings")
    moving = models.BooleanField(default=False)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()

    # For study admins only.
    original = models.FileField(max_length=200)
    source_name = models.TextField()
    file_hash = models.CharField(max_length=64)

    confirmed_at = models.DateTimeField(null=True)
    """When an admin confirmed the blanking. Until then, nobody else sees the recording."""
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "file_hash"], name="one_recording_per_file")]


class FrameQuerySet(models.QuerySet["Frame"]):
    def released(self) -> "FrameQuerySet":
        """The frames that people other than admins may see or export."""
        return self.filter(recording__confirmed_at__isnull=False)


def draw_lot() -> float:
    return random.random()


class Frame(models.Model):
    class Status(models.TextChoices):
        NEW = "new", "Not traced"
        QUEUED = "queued", "Queued"
        SUBMITTED = "submitted", "Awaiting review"
        RETURNED = "returned", "Returned"
        APPROVED = "approved", "Approved"
        UNUSABLE = "unusable", "Unusable"

    # The study and the patient repeat the recording's, so that queues and lists need no joins.
    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="frames")
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="frames")
    recording = models.ForeignKey(Recording, models.CASCADE, related_name="frames")
    time_ms = models.PositiveBigIntegerField(default=0)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    picture = models.FileField(max_length=200)
    pixel_hash = models.CharField(max_length=64)
    crop = models.JSONField()
    """The box round the scope's field: left, top, right, bottom."""
    vector = models.BinaryField(null=True)
    """The pooled SAM embedding, float16."""
    status = models.CharField(max_length=10, choices=Status, default=Status.NEW)
    """Derived from the frame's tracings by `annotate.tracing.services.status`."""
    lot = models.FloatField(default=draw_lot)
    """Its place in the random order in which frames are drawn when no round asks for others."""

    objects = FrameQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["recording", "time_ms"], name="one_frame_per_time")]
        indexes = [
            models.Index(fields=["study", "pixel_hash"]),
            models.Index(fields=["study", "status", "id"]),
            models.Index(fields=["study", "lot"], name="frames_to_draw", condition=models.Q(status="new")),
        ]

    @property
    def picture_url(self) -> str:
        return f"/frames/{self.pk}/picture/?v={self.pixel_hash[:12]}"

    @property
    def thumbnail_url(self) -> str:
        return f"/frames/{self.pk}/thumbnail/?v={self.pixel_hash[:12]}"

    def pixels(self) -> Picture:
        with self.picture.storage.open(str(self.picture)) as file:
            return np.asarray(Image.open(file).convert("RGB"))
