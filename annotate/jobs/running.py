"""Running jobs: claim the row, keep its heart beating, and write the result once."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db import Error, connection, transaction
from django.db.models import Exists, Func, IntegerField, OuterRef, Q
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from annotate.jobs import services
from annotate.jobs.models import Job, JobQuerySet
from annotate.runtime import outages
from mlcore.errors import Refusal

Watcher = Callable[[int, int, str], None]
SECONDS_BETWEEN_HEARTBEATS = 5
SECONDS_BETWEEN_REPORTS = 0.5
SECONDS_TO_AWAIT_DATABASE = 30
under_way: set[Job] = set()
"""What this process is running."""
logger = logging.getLogger(__name__)


class Stopped(BaseException):
    """The job was cancelled or given to another worker. Not an Exception, so that no handler swallows it."""


class Run:
    """One attempt at a job, as its handler sees it."""

    def __init__(self, job: Job, watcher: Watcher | None = None) -> None:
        self.job = job
        self._watcher = watcher
        self.outage = ""
        self._reported_at = 0.0
        self._row = Job.objects.filter(pk=job.pk, attempt=job.attempt, state=Job.State.RUNNING)

    def progress(self, done: int, total: int, message: str = "") -> None:
        """Cheap enough to call on every step. Raises `Stopped` once the job is no longer this worker's."""
        if message == self.job.message and time.monotonic() - self._reported_at < SECONDS_BETWEEN_REPORTS:
            return
        self._reported_at, self.job.message = time.monotonic(), message
        if not self._row.update(done=done, total=total, message=message, heartbeat_at=Now()):
            raise Stopped
        if self._watcher:
            self._watcher(done, total, message)

    @contextmanager
    def finishing(self) -> Iterator[dict[str, Any]]:
        """A transaction that also ends the job, so its writes happen once however often the job runs.

        Fill in the dictionary that it yields: that is the job's result.
        """
        with transaction.atomic():
            if not self._row.select_for_update().exists():
                raise Stopped
            result: dict[str, Any] = {}
            yield result
            self._end(Job.State.DONE, result=result)

    def perform(self) -> None:
        finished = threading.Event()
        threading.Thread(target=self._beat, args=[finished], daemon=True).start()
        under_way.add(self.job)
        try:
            self._end(Job.State.DONE, result=import_string(self.job.handler)(self) or {})
        except Stopped:
            pass
        except Refusal as refusal:
            self._end(Job.State.FAILED, str(refusal))
        except KeyboardInterrupt:
            services.cancel(self.job)
            raise
        except Exception as error:
            self.outage = outages.cause(error)
            if self.outage:
                logger.warning("Job %s was interrupted. %s", self.job.pk, self.outage)
                self._postpone()
            else:
                logger.exception("Job %s failed.", self.job.pk)
                self._end(Job.State.FAILED, f"It failed unexpectedly ({type(error).__name__}). The log has the cause.")
        finally:
            under_way.discard(self.job)
            finished.set()

    def _postpone(self) -> None:
        """If the database stays away, the sweeper requeues the job instead."""
        for _ in range(SECONDS_TO_AWAIT_DATABASE):
            if not connection.is_usable():
                connection.close()
            with suppress(Error):
                return services.postpone(self.job, self.outage)
            time.sleep(1)

    def _end(self, state: Job.State, message: str = "", **fields: Any) -> None:
        self._row.update(state=state, message=message, finished_at=Now(), **fields)

    def _beat(self, finished: threading.Event) -> None:
        while not finished.wait(SECONDS_BETWEEN_HEARTBEATS):
            with suppress(Error):
                self._row.update(heartbeat_at=Now())
            connection.close()


@transaction.atomic
def claim(jobs: JobQuerySet) -> Job | None:
    """Take the first waiting job that has no twin running or ahead of it."""
    twins = Job.objects.unfinished().filter(Q(state=Job.State.RUNNING) | Q(pk__lt=OuterRef("pk")), key=OuterRef("key"))
    job = jobs.due().filter(~Exists(twins)).select_for_update(skip_locked=True).first()
    if job:
        job.state, job.attempt, job.message = Job.State.RUNNING, job.attempt + 1, ""
        session = Func(function="pg_backend_pid", output_field=IntegerField())
        Job.objects.filter(pk=job.pk).update(
            state=job.state, attempt=job.attempt, message="", session=session, heartbeat_at=Now()
        )
    return job


def work_through(jobs: JobQuerySet) -> None:
    while job := claim(jobs):
        Run(job).perform()


def see_through(job: Job, watcher: Watcher) -> dict[str, Any]:
    """Run the job here, or follow the worker that has it. A failure is raised as a refusal."""
    while not job.is_finished:
        services.requeue_abandoned()
        if claimed := claim(Job.objects.filter(key=job.key)):
            run = Run(claimed, watcher)
            run.perform()
            if run.outage not in ("", outages.DATABASE_AWAY):
                raise Refusal(f"{run.outage} Run the command again once that is mended.")
        else:
            watcher(job.done, job.total, job.message)
            time.sleep(0.2)
        job.refresh_from_db()
    if job.state != Job.State.DONE:
        raise Refusal(job.message or "The job was cancelled.")
    return job.result
