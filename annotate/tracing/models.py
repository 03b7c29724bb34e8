import uuid
from typing import Any, ClassVar

import pgtrigger
from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models

from annotate.cases.models import Frame
from annotate.tallies.triggers import Measure, tallied

ShapeData = dict[str, Any]
"""A shape as the API, pre-fills and suggestions carry it."""
_APPROVED = "state = 'approved'"
_HANDED_IN = "NOT practice AND tracer_id IS NOT NULL AND submitted_at IS NOT NULL"
# Tracings sent through the API may carry no time, which is not the same as taking none.
_TIMED = f"{_HANDED_IN} AND active_ms > 0"


class Shape(models.Model):
    """One object's mask. It never changes, so the revisions that leave it alone share the row."""

    class Origin(models.TextChoices):
        HAND = "hand"
        CLICK = "click"
        MODEL = "model"
        PROPAGATION = "propagation"
        IMPORT = "import"

    class View(models.TextChoices):
        SURFACE = "surface"
        SECTION = "section"

    frame = models.ForeignKey(Frame, models.CASCADE, related_name="+")
    number = models.PositiveIntegerField()
    """Names the same object from one revision to the next."""
    label = models.ForeignKey("studies.Label", models.RESTRICT, related_name="shapes", db_index=False)
    mask = models.TextField()
    area = models.PositiveIntegerField()
    origin = models.CharField(max_length=12, choices=Origin)
    view = models.CharField(max_length=8, choices=View, blank=True)
    specimen = models.ForeignKey("cases.Specimen", models.RESTRICT, null=True, related_name="shapes")

    class Meta:
        ordering = ["number"]
        indexes = [models.Index(fields=["label", "frame"])]
        triggers: ClassVar = [
            # Merging two patients may point a shape at the surviving specimen.
            pgtrigger.ReadOnly(name="immutable", exclude=["specimen"])
        ]

    def as_data(self) -> ShapeData:
        return {
            "number": self.number,
            "label": self.label_id,
            "mask": self.mask,
            "origin": self.origin,
            "view": self.view,
            "specimen": self.specimen_id,
        }


class TracingQuerySet(models.QuerySet["Tracing"]):
    def approved(self) -> "TracingQuerySet":
        """At most one a frame. Its `head` is the approved revision."""
        return self.filter(state=Tracing.State.APPROVED)

    def ground_truth(self) -> "TracingQuerySet":
        """What models learn from and exports hold."""
        # Looking for the few that are left out spares a whole study's tracings two joins.
        unusable = Revision.objects.filter(pk=models.OuterRef("head"), outcome=Revision.Outcome.UNUSABLE)
        hidden = Frame.objects.filter(pk=models.OuterRef("frame"), recording__confirmed_at=None)
        return self.approved().filter(~models.Exists(unusable), ~models.Exists(hidden))


class Tracing(models.Model):
    """One person's work on one frame."""

    class State(models.TextChoices):
        DRAFT = "draft"
        SKIPPED = "skipped"
        SUBMITTED = "submitted"
        RETURNED = "returned"
        APPROVED = "approved"
        SUPERSEDED = "superseded"
        """Another tracing of the frame was approved instead."""
        PRACTISED = "practised"

    OPEN_STATES = (State.DRAFT, State.SKIPPED, State.RETURNED)

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="tracings")
    frame = models.ForeignKey(Frame, models.CASCADE, related_name="tracings")
    tracer = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="tracings", db_index=False
    )
    """None for an import."""
    practice = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    head = models.OneToOneField("Revision", models.RESTRICT, null=True, related_name="head_of")
    prefill = models.JSONField(default=list)
    """The model's shapes that the tracer was shown."""
    decoder = models.ForeignKey("learning.ModelVersion", models.SET_NULL, null=True, related_name="+")
    """The tuned click decoder that was live when the frame was handed out. None is SAM's stock one."""
    scorable = models.BooleanField(default=False)
    """Imported, or drawn at random and traced with no help from a model. Only these tracings score models."""
    blind = models.BooleanField(default=False)
    """One of the two reads of a double-read frame."""
    active_ms = models.PositiveBigIntegerField(default=0)
    clicks = models.PositiveIntegerField(default=0)
    practice_score = models.FloatField(null=True)
    submitted_at = models.DateTimeField(null=True)

    # These repeat what its revisions and reviews say, for the tallies. The first two hold while it is approved.
    approved_labels = ArrayField(models.BigIntegerField(), default=list)
    """The label of each shape that is ground truth."""
    corrected = models.BooleanField(default=False)
    ever_returned = models.BooleanField(default=False)

    objects = TracingQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["frame", "tracer", "practice"], name="one_tracing_per_tracer"),
            models.UniqueConstraint(fields=["frame"], name="one_import", condition=models.Q(tracer=None)),
            models.UniqueConstraint(fields=["frame"], name="one_approved", condition=models.Q(state="approved")),
        ]
        indexes = [
            models.Index(fields=["study", "state", "tracer"]),
            models.Index(fields=["study", "submitted_at"]),
            models.Index(fields=["tracer", "frame"]),
        ]
        triggers = tallied(
            Measure("approvals", where=_APPROVED, amount="coalesce(hashtext(head_id::text), 0)"),
            Measure("labels", "unnest(ARRAY (SELECT DISTINCT unnest(approved_labels)))", _APPROVED),
            Measure("shapes", "unnest(approved_labels)", _APPROVED),
            Measure("work", "state", _HANDED_IN, "tracer_id"),
            Measure("corrected", where=f"{_HANDED_IN} AND {_APPROVED} AND corrected", person="tracer_id"),
            Measure("returned", where=f"{_HANDED_IN} AND ever_returned", person="tracer_id"),
            Measure("seconds", "(active_ms + 500) / 1000", _TIMED, "tracer_id"),
            Measure("clicks", "clicks", _TIMED, "tracer_id"),
            Measure("practice", where="practice_score IS NOT NULL", person="tracer_id", amount="practice_score"),
        )

    @property
    def is_open(self) -> bool:
        """Whether its tracer may still change it."""
        return self.state in Tracing.OPEN_STATES


class Revision(models.Model):
    """A tracing as it stood after one edit."""

    class Outcome(models.TextChoices):
        TRACED = "traced"
        EMPTY = "empty", "Nothing here"
        UNUSABLE = "unusable"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    """Chosen by the sender, so that a save sent twice is stored once."""
    tracing = models.ForeignKey(Tracing, models.CASCADE, related_name="revisions")
    base = models.ForeignKey("self", models.RESTRICT, null=True, related_name="+")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    shapes = models.ManyToManyField(Shape, related_name="revisions")
    outcome = models.CharField(max_length=8, choices=Outcome, default=Outcome.TRACED)
    unusable_reason = models.CharField(max_length=200, blank=True)
    complete_labels = ArrayField(models.BigIntegerField())
    """Ids of the labels that were fully traced. Whether the others are in the frame is unknown."""
    refused = models.BooleanField(default=False)
    """It built on a stale revision, so it never became the head, but it is kept."""
    protocol = models.ForeignKey("studies.Protocol", models.RESTRICT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["created_at"]
        indexes = [models.Index(fields=["outcome", "id"], name="not_traced", condition=~models.Q(outcome="traced"))]
        triggers: ClassVar = [pgtrigger.Protect(name="immutable", operation=pgtrigger.Update)]

    def shape_data(self) -> list[ShapeData]:
        return [shape.as_data() for shape in self.shapes.all()]


class Assignment(models.Model):
    """A frame in the queue to be traced, and who holds it."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="assignments")
    frame = models.ForeignKey(Frame, models.CASCADE, related_name="assignments")
    round = models.ForeignKey("learning.Round", models.SET_NULL, null=True, related_name="assignments")
    rank = models.FloatField(default=0)
    """The lowest is handed out first."""
    reason = models.CharField(max_length=200, blank=True)
    prefill = models.JSONField(default=list)
    at_random = models.BooleanField(default=False)
    blind = models.BooleanField(default=False)
    holder = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    held_until = models.DateTimeField(null=True)
    done = models.BooleanField(default=False)

    class Meta:
        ordering = ["rank", "id"]
        constraints = [models.UniqueConstraint(fields=["frame"], name="one_open", condition=models.Q(done=False))]
        indexes = [models.Index(fields=["study", "rank", "id"], name="the_queue", condition=models.Q(done=False))]
