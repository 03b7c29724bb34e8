from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, RegexValidator
from django.db import models
from django.db.models import TextChoices
from django.db.models.functions import Lower
from django.urls import reverse

from mlcore.sam import variants

MOST_LABELS = 254
"""An index map has one byte a pixel: 0 is the background, and other tools read 255 as "ignore"."""


def encoders() -> dict[str, str]:
    return {name: variant.title for name, variant in variants.VARIANTS.items()}


class Role(models.IntegerChoices):
    """Each role can do what those before it can."""

    TRACER = 1
    REVIEWER = 2
    ADMIN = 3


class Study(models.Model):
    class Modality(TextChoices):  # Here, the type checker takes `models` for the study's trained ones.
        ENDOSCOPY = "endoscopy"
        RADIOGRAPH = "radiograph"

    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=120)
    modality = models.CharField(max_length=12, choices=Modality, default=Modality.ENDOSCOPY)
    synthetic = models.BooleanField(default=False)
    encoder = models.CharField("SAM model", max_length=40, default=variants.DEFAULT, choices=encoders)
    allow_self_review = models.BooleanField(
        "Reviewers may approve their own tracings",
        default=False,
        help_text="Tick this if the same person traces and reviews.",
    )
    double_read_percent = models.PositiveSmallIntegerField(
        "Frames read twice (%)",
        default=10,
        validators=[MaxValueValidator(100)],
        help_text="Two tracers trace these blind, with no pre-fill. It applies once the study has two tracers.",
    )
    class_grouping = models.CharField(max_length=20, default="minerals")
    class_threshold = models.PositiveSmallIntegerField(null=True, blank=True)
    """The percentage that names a specimen's class; None means the majority."""
    high_plaque_percent = models.FloatField(default=5)
    created_at = models.DateTimeField(auto_now_add=True)

    role: Role
    """The visitor's role, set by `annotate.studies.access`."""

    class Meta:
        ordering = ["name"]

    def get_absolute_url(self) -> str:
        return reverse("study", args=[self.slug])

    @property
    def is_radiograph(self) -> bool:
        return self.modality == self.Modality.RADIOGRAPH

    @property
    def can_review(self) -> bool:
        return self.role >= Role.REVIEWER

    @property
    def can_administer(self) -> bool:
        return self.role >= Role.ADMIN


class Membership(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.PositiveSmallIntegerField(choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "study"], name="one_role_per_study")]


class Label(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="labels")
    name = models.CharField(max_length=40)
    index = models.PositiveSmallIntegerField()
    """The label's number in masks and exports, and its key in the editor. It never changes."""
    order = models.PositiveSmallIntegerField("layer")
    """Where shapes overlap, the higher order is on top."""
    colour = models.CharField(max_length=7, validators=[RegexValidator(r"\A#[0-9a-fA-F]{6}\Z")])
    is_stone = models.BooleanField(default=False)
    """Its shapes have a view and a specimen, and train composition."""
    within = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="+")
    """The label that this one lies on, as a plaque lies on a papilla."""
    part = models.CharField(max_length=7, blank=True)
    """Papilla, plaque or plug, for the label that was added under that name. Coverage follows it through renaming."""

    class Meta:
        ordering = ["index"]
        constraints = [
            models.UniqueConstraint(fields=["study", "index"], name="one_label_per_index"),
            models.UniqueConstraint("study", Lower("name"), name="one_label_per_name"),
        ]

    def __str__(self) -> str:
        return self.name


class Attribute(models.Model):
    """A grade that the study gives each papilla, such as pitting."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="attributes")
    name = models.CharField(max_length=40)
    choices = ArrayField(models.CharField(max_length=40))

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_attribute_per_name")]


class Example(models.Model):
    """A picture in the protocol."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="examples")
    picture = models.FileField(max_length=200)
    caption = models.CharField(max_length=200)

    class Meta:
        ordering = ["id"]


class Protocol(models.Model):
    """One version of the study's tracing instructions."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="protocols")
    version = models.PositiveIntegerField()
    text = models.TextField(max_length=50_000)
    examples = models.ManyToManyField(Example, related_name="+")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        get_latest_by = "version"
        constraints = [models.UniqueConstraint(fields=["study", "version"], name="one_protocol_per_version")]
