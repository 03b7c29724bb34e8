from django.db import models

from annotate.cases.models import Frame
from annotate.learning.models import ModelVersion


class Outlook(models.Model):
    """What a segmenter made of a training frame that nobody had traced."""

    frame = models.OneToOneField(Frame, models.CASCADE, primary_key=True, related_name="outlook")
    model = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    classifier = models.ForeignKey(ModelVersion, models.SET_NULL, null=True, related_name="+")
    """The one that the look's composition comes from."""
    passes = models.PositiveSmallIntegerField()
    pixel_hash = models.CharField(max_length=64)
    look = models.JSONField()
    """The fields of `mlcore.selection.pool.Look`."""
    masks = models.JSONField()
    """Counts by label id."""
    overlay = models.BinaryField()
    """A PNG of each place's entropy, or a radiograph's heat map, which stretches over the frame's crop."""
    candidates = models.JSONField(default=list)
    """On a radiograph: each possible stone's box and confidence."""


class Check(models.Model):
    """An approved revision, held against a model that did not learn from its frame."""

    revision = models.OneToOneField("tracing.Revision", models.CASCADE, related_name="label_check")
    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="+")
    judge = models.CharField(max_length=100)
    surprise = models.FloatField()
    label = models.ForeignKey("studies.Label", models.CASCADE, null=True, related_name="+")
    dice = models.FloatField()
    mask = models.TextField(blank=True)
    """The model's counts for the label, if it disputes the revision."""
    settled = models.BooleanField(default=False)
    """A reviewer upheld or reopened it, so the same revision is not raised again."""
    checked_at = models.DateTimeField(auto_now=True)

    class Meta:
        indexes = [models.Index(fields=["study", "-surprise"])]
