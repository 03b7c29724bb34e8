"""What a training job writes down as it goes: enough to be watched, and to resume after a crash."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from statistics import fmean
from typing import Any
from uuid import uuid4

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from annotate.jobs.models import Job
from annotate.jobs.running import Run, Stopped
from annotate.learning import snapshots
from annotate.learning.models import TrainingRun
from annotate.runtime import outages
from mlcore.monitor import Monitor
from mlcore.recipes import Recipe

FOLDER = "checkpoints"
MOST_POINTS = 200
SECONDS_BETWEEN_POINTS = 1


class Journal:
    def __init__(self, run: Run) -> None:
        self.run, self.row = run, TrainingRun.objects.get(job=run.job)

    def labels(self) -> snapshots.Labels:
        """A later attempt takes the first one's frames, so that approvals since then do not spoil its checkpoint."""
        self.run.progress(0, 0, "Taking a snapshot of the approved tracings")
        row, study = self.row, self.run.job.study
        labels = snapshots.take(study, among=row.frames.all() if row.fingerprint else None)
        if (fingerprint := labels.fingerprint()) != row.fingerprint:
            with transaction.atomic():
                self.write(fingerprint=fingerprint, checkpoints={}, curves=[], trials=[], marks=[], baselines={})
                row.frames.set(each.frame_id for each in labels.frame_rows)
                earlier = TrainingRun.objects.filter(job__study=study, job__finished_at__isnull=False)
                TrainingRun.frames.through.objects.filter(trainingrun__in=earlier).delete()
        return labels

    def write(self, **fields: Any) -> None:
        """Raises `Stopped` once the job is no longer this attempt's."""
        job = self.run.job
        ours = TrainingRun.objects.filter(job=job, job__attempt=job.attempt, job__state=Job.State.RUNNING)
        if not ours.update(**fields):
            raise Stopped
        vars(self.row).update(fields)

    def train(self, part: str, recipe: Recipe, examples: Sequence[Any], settings: Mapping[str, Any], doing: str) -> Any:
        """`part` names the loss curve and the checkpoint."""
        self.run.progress(0, 0, doing)
        monitor = _Monitor(self, part)
        try:
            return recipe.trainer.train(
                examples,
                seed=self.run.job.arguments["seed"],
                progress=lambda done, total: self.run.progress(done, total, doing),
                settings=settings,
                monitor=monitor,
            )
        finally:
            with suppress(Stopped):
                monitor.publish()

    def keep(self, part: str, data: bytes, **details: Any) -> None:
        """The row names a file only once it is whole, and the last one goes only after that."""
        last = self.row.checkpoints.get(part)
        file = default_storage.save(f"{FOLDER}/{self.row.pk}/{uuid4().hex}", ContentFile(data))
        self.write(checkpoints=self.row.checkpoints | {part: {"file": file, **details}})
        if last:
            default_storage.delete(last["file"])

    def kept(self, part: str) -> bytes | None:
        if part in self.row.checkpoints:
            with suppress(FileNotFoundError), default_storage.open(self.row.checkpoints[part]["file"]) as file:
                return file.read()
        return None

    def drop(self, part: str) -> None:
        if last := self.row.checkpoints.pop(part, None):
            self.write(checkpoints=self.row.checkpoints)
            default_storage.delete(last["file"])


@contextmanager
def opened(run: Run) -> Iterator[Journal]:
    """Checkpoints outlive only the death of the process, or an outage."""
    try:
        yield Journal(run)
    except (Exception, Stopped, KeyboardInterrupt) as error:
        if not outages.cause(error):
            _discard_spent(run.job)
        raise
    _discard_spent(run.job)


def _discard_spent(ending: Job) -> None:
    """This attempt's checkpoints, and those of jobs that were cancelled or given up while no worker had them."""
    with suppress(FileNotFoundError):
        folders = default_storage.listdir(FOLDER)[0]
        going_on = Job.objects.unfinished().exclude(pk=ending.pk, attempt=ending.attempt, state=Job.State.RUNNING)
        for folder in set(folders) - set(map(str, going_on.values_list("pk", flat=True))):
            for name in [*default_storage.listdir(f"{FOLDER}/{folder}")[1], ""]:
                default_storage.delete(f"{FOLDER}/{folder}/{name}")


class _Monitor(Monitor):
    """Each point of the curve is the mean loss since the last, so the curve's size is bounded."""

    def __init__(self, journal: Journal, part: str) -> None:
        self._journal, self._part = journal, part
        self._points: list[list[float]] = list(dict(journal.row.curves).get(part, []))
        self._recent: list[float] = []
        self._published_at = 0.0

    def loss(self, step: int, value: float) -> None:
        points = self._points
        while points and points[-1][0] >= step:
            points.pop()
        self._recent.append(value)
        if len(points) < 2 or step - points[-1][0] >= points[1][0] - points[0][0]:
            if math.isfinite(mean := fmean(self._recent)):
                points.append([step, round(mean, 5)])
            self._recent.clear()
        if len(points) >= MOST_POINTS:
            pairs = zip(points[::2], points[1::2], strict=True)
            points[:] = [[later[0], round((earlier[1] + later[1]) / 2, 5)] for earlier, later in pairs]
        if time.monotonic() - self._published_at >= SECONDS_BETWEEN_POINTS:
            self.publish()

    def publish(self) -> None:
        self._published_at = time.monotonic()
        if self._points:
            self._journal.write(curves=list((dict(self._journal.row.curves) | {self._part: self._points}).items()))

    def save(self, data: bytes) -> None:
        self.publish()
        self._journal.keep(self._part, data)

    def saved(self) -> bytes | None:
        return self._journal.kept(self._part)
