from django.db import models

from annotate.cases.models import Frame, Procedure, Recording, Side, between
from annotate.studies.models import Role

MOST_PER_POLE = 20


class Pole(models.TextChoices):
    UPPER = "upper"
    MIDDLE = "middle"
    LOWER = "lower"


class Papilla(models.Model):
    procedure = models.ForeignKey(Procedure, models.CASCADE, related_name="papillae")
    side = models.CharField("kidney", max_length=5, choices=Side)
    pole = models.CharField(max_length=6, choices=Pole)
    number = models.PositiveSmallIntegerField(validators=between(1, MOST_PER_POLE))
    recording = models.ForeignKey(Recording, models.SET_NULL, null=True, related_name="papillae")
    """Where it was marked. None for a papilla that is known to be there but could not be seen."""
    marked_ms = models.PositiveBigIntegerField(default=0)
    proposals = models.JSONField(default=list)
    """The times of the frames that could represent it, best first."""
    grades = models.JSONField(default=dict)
    """The chosen value of each of the study's attributes, by name."""

    role: Role

    class Meta:
        # Falling order happens to start with the right kidney, and to run from the upper pole down.
        ordering = ["procedure_id", "-side", "-pole", "number"]
        constraints = [
            models.UniqueConstraint(fields=["procedure", "side", "pole", "number"], name="one_papilla_at_each_place")
        ]

    def __str__(self) -> str:
        return f"{self.side.capitalize()} {self.pole} {self.number}"


class Representative(models.Model):
    """The frame on which a papilla is measured. An import, a merge or a second opinion can give one papilla two."""

    frame = models.OneToOneField(Frame, models.CASCADE, primary_key=True, related_name="representative")
    papilla = models.ForeignKey(Papilla, models.CASCADE, related_name="representatives")
    pixels = models.JSONField(null=True)
    """The fields of `mlcore.papillae.coverage.Coverage`, kept so that a cohort's table decodes no mask."""
    counted_from = models.CharField(max_length=64, blank=True)
    """A digest of the revision or prediction, and of the labels, that `pixels` holds for."""

    class Meta:
        ordering = ["frame_id"]
