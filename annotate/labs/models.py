from typing import ClassVar

import pgtrigger
from django.conf import settings
from django.db import models

from mlcore.labs.composition import Composition, Part
from mlcore.labs.daudon import DaudonType


class LabResultQuerySet(models.QuerySet["LabResult"]):
    def current(self) -> "LabResultQuerySet":
        return self.filter(superseded_at__isnull=True)


class LabResult(models.Model):
    """One version of a specimen's analysis. A correction is a new row, and the old one stays."""

    specimen = models.ForeignKey("cases.Specimen", models.CASCADE, related_name="lab_results")
    parts = models.JSONField()
    """A list of [component, percent or null, qualifier, layer]."""
    types = models.JSONField(default=list)
    """Daudon types: a list of [place, code]."""
    text = models.TextField(blank=True)
    lab = models.CharField("laboratory", max_length=80, blank=True)
    method = models.CharField(max_length=80, blank=True)
    reported_on = models.DateField("date", null=True, blank=True)
    sheet_name = models.CharField(max_length=64, blank=True)
    """What a sheet called the specimen, so that the next sheet finds it again."""
    entered_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    entered_at = models.DateTimeField(auto_now_add=True)
    superseded_at = models.DateTimeField(null=True)
    """When it was corrected or withdrawn."""

    objects = LabResultQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["specimen"], condition=models.Q(superseded_at__isnull=True), name="one_current_lab_result"
            )
        ]
        triggers: ClassVar = [pgtrigger.ReadOnly(name="immutable", exclude=["specimen", "superseded_at"])]

    @property
    def composition(self) -> Composition:
        return Composition(tuple(map(Part._make, self.parts)), tuple(map(DaudonType._make, self.types)))


class Disclosure(models.Model):
    """From this moment, one person may see one specimen's lab result, predictions and visual calls."""

    class Reason(models.TextChoices):
        CALLED = "called", "you made your call"
        WAIVED = "waived", "you waived your call"
        ENTERED = "entered", "you entered its lab result"
        SHEET = "sheet", "its lab result was in a sheet that you read in"
        EXPORT = "export", "its lab result was in an export that you downloaded"

    specimen = models.ForeignKey("cases.Specimen", models.CASCADE, related_name="disclosures")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    reason = models.CharField(max_length=8, choices=Reason)
    at = models.DateTimeField(auto_now_add=True)
