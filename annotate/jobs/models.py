from datetime import timedelta

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models.functions import Now

SILENCE_OF_THE_DEAD = timedelta(seconds=30)


class JobQuerySet(models.QuerySet["Job"]):
    def unfinished(self) -> "JobQuerySet":
        return self.filter(finished_at=None)

    def due(self) -> "JobQuerySet":
        return self.unfinished().filter(state=Job.State.QUEUED).exclude(not_before__gt=Now())


class Job(models.Model):
    """The truth about a piece of background work. The broker's message only wakes a worker."""

    class Queue(models.TextChoices):
        INTERACTIVE = "interactive"
        MEDIA = "media"
        TRAIN = "train"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="jobs")
    title = models.CharField(max_length=80)
    handler = models.CharField(max_length=120)
    arguments = models.JSONField(default=dict)
    key = models.CharField(max_length=64)
    """Equal for jobs that would do the same work."""
    queue = models.CharField(max_length=12, choices=Queue)
    priority = models.SmallIntegerField(default=0)
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    attempt = models.PositiveSmallIntegerField(default=0)
    """Counts claims. A worker whose attempt is no longer the latest has lost the job, and may write nothing."""
    excused = models.PositiveSmallIntegerField(default=0)
    """Attempts that an outage or a shutdown ended. They do not count against the job."""
    session = models.PositiveIntegerField(null=True)
    """The process id of the worker's database session. It ends when the worker dies, and its locks with it."""
    heartbeat_at = models.DateTimeField(null=True)
    not_before = models.DateTimeField(null=True)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(default=0)
    message = models.TextField(blank=True)
    """What it is doing, or why it failed."""
    result = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    objects = JobQuerySet.as_manager()

    class Meta:
        ordering = ["-priority", "id"]
        indexes = [
            models.Index(fields=["state", "queue"], name="unfinished_jobs", condition=models.Q(finished_at=None)),
            models.Index(fields=["key"]),
            models.Index(fields=["handler", "study", "id"]),
            models.Index(fields=["study", "finished_at", "id"]),
        ]

    @property
    def is_finished(self) -> bool:
        return self.finished_at is not None


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> "WorkerQuerySet":
        return self.filter(seen_at__gt=Now() - SILENCE_OF_THE_DEAD)


class Worker(models.Model):
    """Workers report here, because the SQL broker cannot be asked who is listening."""

    queue = models.CharField(max_length=12, choices=Job.Queue)
    host = models.CharField(max_length=255)
    process = models.PositiveIntegerField()
    seen_at = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()

    class Meta:
        ordering = ["queue", "host", "process"]
        constraints = [models.UniqueConstraint(fields=["queue", "host", "process"], name="one_row_per_worker")]
