from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse

from annotate.cases.models import Batch, Recording
from annotate.imports.annotations import models as annotation_models  # noqa: F401  (Django finds them through here)

CHOICES = ("patient", "procedure", "patient_folders", "patient_prefix", "label", "approve", "allow_grey")


class Import(models.Model):
    """What was asked for a batch, and what came of it."""

    class Folders(models.TextChoices):
        """How each top-level folder's name is read, when each is one patient."""

        CODES = "codes", "Study codes"
        PRIVATE = "private", "Identifiers, to be replaced by new codes"

    batch = models.OneToOneField(Batch, models.CASCADE, primary_key=True, related_name="imported")
    title = models.TextField()
    """The chosen file or folder, for admins only."""
    patient = models.CharField(max_length=64, blank=True)
    procedure = models.CharField(max_length=64, blank=True)
    patient_folders = models.CharField(max_length=7, choices=Folders, blank=True)
    patient_prefix = models.BooleanField(default=False, db_default=False)
    """Each file's name starts with its patient's study code."""
    label = models.CharField(max_length=40, blank=True)
    approve = models.BooleanField(default=False)
    allow_grey = models.BooleanField(default=False, db_default=False)
    """Grey stills are endoscopy, and not radiographs in the wrong study."""

    fingerprint = models.CharField(max_length=64, blank=True)
    """Lets a command that is run again carry on in the same batch. Empty for uploads."""
    job = models.ForeignKey("jobs.Job", models.SET_NULL, null=True, related_name="+")
    summary = models.JSONField(null=True)
    """Counts, once every file has been dealt with."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["fingerprint"], name="one_import_per_run", condition=~models.Q(fingerprint="")
            )
        ]

    def get_absolute_url(self) -> str:
        return reverse("import", args=[self.batch.study.slug, self.pk])

    @property
    def state(self) -> str:
        if self.summary is not None:
            return "done"
        if self.job:
            return "stopped" if self.job.is_finished else "importing"
        return "unfinished" if self.fingerprint else "uploading"


class Upload(models.Model):
    """A file on its way from a browser. The row and its parts go once the import is done."""

    owner = models.ForeignKey(Import, models.CASCADE, related_name="uploads")
    name = models.TextField()
    size = models.PositiveBigIntegerField()
    modified = models.BigIntegerField()
    """The sender's time stamp of the file, by which it knows the file again."""
    received = models.PositiveBigIntegerField(default=0)
    parts = ArrayField(models.CharField(max_length=100), default=list)
    """Names in storage, in order. Object stores cannot append."""

    class Meta:
        ordering = ["id"]


class Outcome(models.Model):
    class State(models.TextChoices):
        FAILED = "failed"
        PARTIAL = "partial", "Partly read"
        ADDED = "added"
        PRESENT = "present", "Already here"

    owner = models.ForeignKey(Import, models.CASCADE, related_name="outcomes")
    name = models.TextField()
    state = models.CharField(max_length=7, choices=State)
    cause = models.TextField(blank=True)
    recording = models.ForeignKey(Recording, models.CASCADE, null=True, related_name="+")
    frames = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["id"]
