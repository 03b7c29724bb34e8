from django.contrib.postgres.fields import ArrayField
from django.db import models

from mlcore.formats.writers import WRITERS

FORMATS = {name: writer.TITLE for name, writer in WRITERS.items()}


class Export(models.Model):
    """An export that was made for download."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="exports")
    format = models.CharField(max_length=10, choices=FORMATS)
    source_names = models.BooleanField(default=False)
    job = models.OneToOneField("jobs.Job", models.CASCADE, related_name="+")
    archive = models.FileField(max_length=200, blank=True)
    size = models.PositiveBigIntegerField(default=0)
    frames = ArrayField(models.BigIntegerField(), default=list)
    digest = models.CharField(max_length=32, blank=True)
    """Of those frames' pixels. It changes if one is blanked again or its patient is withdrawn."""
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
