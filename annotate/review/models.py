from django.conf import settings
from django.db import models
from django.db.models.functions import Cast, Round

from annotate.tallies.triggers import Measure, tallied

_PLACES_PER_STEP = 2**40


class Review(models.Model):
    """A decision about one revision."""

    class Decision(models.TextChoices):
        APPROVED = "approved"
        RETURNED = "returned"
        WITHDRAWN = "withdrawn", "Returned, then undone"
        REOPENED = "reopened"
        DISCARDED = "discarded", "Marked unusable"

    revision = models.ForeignKey("tracing.Revision", models.CASCADE, related_name="reviews")
    reviewer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    """None for `import --approve`."""
    decision = models.CharField(max_length=10, choices=Decision)
    comment = models.TextField(max_length=2000, blank=True)
    pin = models.JSONField(null=True)
    """The spot that the comment is about: x and y in frame pixels."""
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["created_at"])]


class QueueEntry(models.Model):
    """A frame that awaits review. `annotate.review.services.queue` derives it from the frame's tracings."""

    frame = models.OneToOneField("cases.Frame", models.CASCADE, primary_key=True, related_name="queue_entry")
    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="+", db_index=False)
    doubt = models.FloatField()
    """How likely an error is, from 0 to 1."""
    reason = models.CharField(max_length=200)
    place = models.GeneratedField(
        expression=Cast(Round((1 - models.F("doubt")) * 1000), models.BigIntegerField()) * _PLACES_PER_STEP
        + models.F("frame_id"),
        output_field=models.BigIntegerField(),
        db_persist=True,
    )
    """The most doubtful first, then by frame. Being unique, it makes a cursor that holds while the queue shrinks."""
    versions = models.PositiveSmallIntegerField(default=1)
    """The tracings that await review. More than one must be settled."""
    held_back_until = models.DateTimeField(null=True)
    """Set while the frame waits for its second read."""
    dealt_to = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False)
    """The reviewer on whose page it last went. Until `dealt_until`, others get it only when nothing else is left."""
    dealt_until = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["study", "place"]),
            models.Index(fields=["study", "held_back_until"]),
            models.Index(fields=["study"], name="to_settle", condition=models.Q(versions__gt=1)),
        ]


class Agreement(models.Model):
    """How one read of a double-read frame compares with the other, before any reviewer had a say."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="+")
    tracing = models.ForeignKey("tracing.Tracing", models.CASCADE, related_name="+", db_index=False)
    tracer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False)
    label = models.ForeignKey("studies.Label", models.CASCADE, null=True, related_name="+")
    """None for the frame as a whole."""
    dice = models.FloatField()
    month = models.DateField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tracing", "label"], name="one_agreement_per_label"),
            models.UniqueConstraint(fields=["tracing"], name="one_overall_agreement", condition=models.Q(label=None)),
        ]
        triggers = tallied(
            Measure("label agreement", "label_id", "label_id IS NOT NULL", amount="dice"),
            Measure("agreement", "to_char(month, 'YYYY-MM')", "label_id IS NULL", "coalesce(tracer_id, 0)", "dice"),
        )
