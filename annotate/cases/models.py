import random

import numpy as np
from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse
from PIL import Image

from annotate.studies.models import Role
from annotate.tallies.triggers import Measure, tallied
from mlcore.masks import Picture
from mlcore.media.film import Film


def between(least: float, most: float) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(least), MaxValueValidator(most)]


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
        indexes = [models.Index(fields=["study", "code"])]

    def __str__(self) -> str:
        return self.code

    def get_absolute_url(self) -> str:
        return reverse("patient", args=[self.study.slug, self.pk])


class Procedure(models.Model):
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="procedures")
    name = models.CharField(max_length=64, blank=True)
    side = models.CharField(max_length=5, choices=[*Side.choices, ("both", "Both")], blank=True)
    scope = models.CharField("scope model", max_length=80, blank=True)
    site = models.CharField("hospital", max_length=80, blank=True)
    age = models.PositiveSmallIntegerField("age (years)", null=True, blank=True, validators=between(0, 120))
    bmi = models.FloatField("BMI", null=True, blank=True, validators=between(5, 150))

    class Meta:
        constraints = [models.UniqueConstraint(fields=["patient", "name"], name="one_procedure_per_name")]


class Specimen(models.Model):
    CASE_DATA = ("location", "size_mm", "weight_mg", "density_hu")

    class Location(models.TextChoices):
        UPPER_CALYX = "upper calyx", "Upper calyx"
        MIDDLE_CALYX = "middle calyx", "Middle calyx"
        LOWER_CALYX = "lower calyx", "Lower calyx"
        RENAL_PELVIS = "renal pelvis", "Renal pelvis"
        URETER = "ureter"
        BLADDER = "bladder"

    procedure = models.ForeignKey(Procedure, models.CASCADE, related_name="specimens")
    name = models.CharField(max_length=64, blank=True)
    location = models.CharField(max_length=12, choices=Location, blank=True)
    size_mm = models.FloatField("stone size (mm)", null=True, blank=True, validators=between(0.1, 300))
    weight_mg = models.FloatField("weight (mg)", null=True, blank=True, validators=between(0.1, 2_000_000))
    density_hu = models.IntegerField("density (HU)", null=True, blank=True, validators=between(-1000, 5000))

    class Meta:
        constraints = [models.UniqueConstraint(fields=["procedure", "name"], name="one_specimen_per_name")]

    def __str__(self) -> str:
        return self.name or "Unnamed specimen"


class Batch(models.Model):
    """Files that arrived together, and whose blanking is confirmed together."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="batches")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)


class Recorder(models.Model):
    """A screen layout whose blanking an admin has confirmed for every file that has it."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="recorders")
    name = models.CharField(max_length=80)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    tags = models.JSONField()
    found_outline = models.JSONField()
    """With the size and the tags, this is how its files are recognised."""
    outline = models.JSONField(null=True)
    boxes = models.JSONField(default=list)
    confirmed_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)


class RecordingQuerySet(models.QuerySet["Recording"]):
    def seen_by(self, role: Role) -> "RecordingQuerySet":
        return self if role >= Role.ADMIN else self.filter(confirmed_at__isnull=False)


class Recording(models.Model):
    """One file: a video, a stack or a still."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="recordings")
    procedure = models.ForeignKey(Procedure, models.CASCADE, related_name="recordings")
    batch = models.ForeignKey(Batch, models.PROTECT, related_name="recordings")
    specimen = models.ForeignKey(Specimen, models.SET_NULL, null=True, blank=True, related_name="recordings")
    moving = models.BooleanField(default=False)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    duration_ms = models.PositiveIntegerField(default=0)
    """The time of a video's last frame."""
    radiograph = models.BooleanField(default=False)
    spacing = models.JSONField(null=True)
    """Millimetres a pixel, across and down."""
    magnified = models.BooleanField(default=False, db_default=False)
    """The spacing is the detector's, on which things look larger than they are."""
    low_resolution = models.BooleanField(default=False)

    # For study admins only.
    original = models.FileField(max_length=200)
    voxels = models.FileField(max_length=200, blank=True)
    """The .img half of an ANALYZE original."""
    tags = models.JSONField(default=dict)
    source_name = models.TextField()
    file_hash = models.CharField(max_length=64)

    found_outline = models.JSONField(null=True)
    outline = models.JSONField(null=True)
    """The scope's field as a polygon of [x, y], or None to keep the whole picture."""
    boxes = models.JSONField(default=list)
    outdated = models.BooleanField(default=False)
    """The blanking has changed, and the stored pictures are still to follow."""
    recorder = models.ForeignKey(Recorder, models.SET_NULL, null=True, related_name="recordings")
    confirmed_at = models.DateTimeField(null=True)
    """When an admin confirmed the blanking. Until then, nobody else sees the recording."""
    created_at = models.DateTimeField(auto_now_add=True)

    objects = RecordingQuerySet.as_manager()
    role: Role

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "file_hash"], name="one_recording_per_file"),
            models.CheckConstraint(
                condition=models.Q(outdated=False) | models.Q(confirmed_at=None), name="hidden_while_outdated"
            ),
        ]
        indexes = [
            models.Index(fields=["study", "batch"], name="to_confirm", condition=models.Q(confirmed_at=None)),
        ]

    def get_absolute_url(self) -> str:
        return reverse("recording", args=[self.study.slug, self.pk])


class Footage(models.Model):
    """What only a video has. It is bulky, so it is kept apart from the recording's row."""

    recording = models.OneToOneField(Recording, models.CASCADE, primary_key=True, related_name="footage")
    timeline = models.BinaryField()
    passed_over = models.JSONField(default=list)
    """[time, reason] for each frame that was looked at and not chosen."""
    playback = models.FileField(max_length=200, blank=True)
    parts = models.JSONField(default=list)
    """The stored pieces of a playback copy that is still being made."""
    frames_copied = models.PositiveIntegerField(default=0)

    @property
    def playback_url(self) -> str | None:
        return f"/recordings/{self.pk}/playback/?v={str(self.playback)[-16:-4]}" if self.playback else None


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
    thumbnail = models.FileField(max_length=200, blank=True)
    levels = models.FileField(max_length=200, blank=True, db_default="")
    """A radiograph's full depth as a 16-bit PNG, if it has more than the picture's 8 bits."""
    pixel_hash = models.CharField(max_length=64)
    source_hash = models.CharField(max_length=64, blank=True)
    """Of the pixels before blanking; empty for a picture of one colour, which says nothing of its patient."""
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
            models.Index(fields=["study", "source_hash"]),
            models.Index(fields=["study", "status", "id"]),
            models.Index(fields=["study", "lot"], name="frames_to_draw", condition=models.Q(status="new")),
            models.Index(fields=["study", "lot"], name="frames_to_embed", condition=models.Q(vector=None)),
            models.Index(fields=["patient", "id"], name="approved_frames", condition=models.Q(status="approved")),
        ]
        triggers = tallied(Measure("frames", "status"))

    @property
    def picture_url(self) -> str:
        return f"/frames/{self.pk}/picture/?v={self.pixel_hash[:12]}"

    @property
    def thumbnail_url(self) -> str:
        # A film's thumbnail shows levels that its picture hides, so a box can change the one and not the other.
        return f"/frames/{self.pk}/thumbnail/?v={str(self.levels)[-16:-4] or self.pixel_hash[:12]}"

    @property
    def levels_url(self) -> str | None:
        return f"/frames/{self.pk}/levels/?v={str(self.levels)[-16:-4]}" if self.levels else None

    @property
    def equalised_url(self) -> str:
        return f"/frames/{self.pk}/equalised/?v={str(self.levels or self.picture)[-16:-4]}"

    @property
    def files(self) -> list[str]:
        return [str(file) for file in (self.picture, self.thumbnail, self.levels) if file]

    def pixels(self) -> Picture:
        with self.picture.storage.open(str(self.picture)) as file:
            return np.asarray(Image.open(file).convert("RGB"))

    def film(self) -> Film | None:
        if not self.levels:
            return None
        with self.levels.storage.open(str(self.levels)) as file:
            return Film.from_png(file)
