from typing import TypedDict

from django.db import models
from django.urls import reverse


class Name(TypedDict):
    """A label's name as the files have it, and what is to become of it."""

    name: str
    shapes: int
    label: str
    """One of the study's labels, a label to add, "background", or nothing to leave it out."""
    complete: bool
    """Whether every such object was traced, so that the rest of a picture is known to hold none."""


class AnnotationSet(models.Model):
    """The annotations that came with a batch."""

    class State(models.TextChoices):
        READING = "reading"
        WAITING = "waiting"
        ACCEPTED = "accepted"
        DISCARDED = "discarded"

    batch = models.OneToOneField("cases.Batch", models.CASCADE, related_name="annotations")
    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="+")
    state = models.CharField(max_length=10, choices=State, default=State.READING)
    formats = models.JSONField(default=list)
    names = models.JSONField(default=list)
    drawn = models.JSONField(default=list)
    """The names that have a shape, for each group of sheets. They count as fully traced where a file does not say."""
    styles = models.JSONField(default=dict)
    """The index, colour and order of each label that an export lists."""
    flip = models.BooleanField(default=False)
    keep_empty = models.BooleanField(default=True)
    """Whether a picture that is listed with no shapes has nothing on it, rather than being untraced."""
    job = models.ForeignKey("jobs.Job", models.SET_NULL, null=True, related_name="+")

    frames = models.PositiveIntegerField(default=0)
    empty_frames = models.PositiveIntegerField(default=0)
    tracings = models.PositiveIntegerField(default=0)
    unchanged = models.PositiveIntegerField(default=0)
    labels_added = models.JSONField(default=list)

    @property
    def is_being_accepted(self) -> bool:
        return self.job is not None and not self.job.is_finished


class StagedSheet(models.Model):
    """One file's shapes on one frame. It is deleted when it has become a tracing."""

    annotations = models.ForeignKey(AnnotationSet, models.CASCADE, related_name="sheets")
    frame = models.ForeignKey("cases.Frame", models.CASCADE, related_name="+")
    file = models.TextField()
    group = models.PositiveIntegerField()
    """Sheets that were traced to the same instructions: those of one export file, or of one format of small files."""
    closeness = models.PositiveSmallIntegerField()
    """How much of the picture's path the file got right."""
    shapes = models.JSONField()
    omissions = models.JSONField()
    """The names of the shapes that were left out."""
    traced = models.JSONField(null=True)
    can_flip = models.BooleanField()
    doubt = models.TextField(blank=True, db_default="")
    """Why it is not approved unless a person has seen the preview."""

    class Meta:
        indexes = [models.Index(fields=["annotations", "frame"])]

    @property
    def overlay_url(self) -> str:
        return reverse("api:annotations-overlay", args=[self.annotations.batch_id, self.frame_id])


class LeftOut(models.Model):
    annotations = models.ForeignKey(AnnotationSet, models.CASCADE, related_name="left_out")
    frame = models.ForeignKey("cases.Frame", models.CASCADE, null=True, related_name="+")
    """So that a withdrawn patient's file names go with them."""
    file = models.TextField()
    cause = models.TextField()

    class Meta:
        ordering = ["id"]
