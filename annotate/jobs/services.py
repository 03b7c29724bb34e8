"""Starting, cancelling and rescuing jobs."""

import hashlib
import json
import os
import socket
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import BooleanField, F, Q
from django.db.models.expressions import RawSQL
from django.db.models.functions import Now

from annotate.accounts.models import User
from annotate.jobs import broker
from annotate.jobs.models import SILENCE_OF_THE_DEAD, Job, Worker
from annotate.runtime import locks
from annotate.studies.models import Study

MOST_ATTEMPTS = 4
MOST_EXCUSES = 100
PAUSE_PER_EXCUSE = timedelta(seconds=5)
# A later session may have been given a dead one's process id, and a restored copy holds the original's.
_ITS_SESSION = (
    "pg_stat_activity WHERE pid = jobs_job.session AND datname = current_database() "
    "AND backend_start <= jobs_job.heartbeat_at"
)


@dataclass(frozen=True)
class JobKind:
    title: str
    handler: str
    """The dotted path of a function that takes a `Run`. It is imported only where the job runs."""
    queue: str
    priority: int = 0
    """Within a queue, the higher goes first."""
    joins_running: bool = False
    """Asking again while it runs gives the running job, instead of one more run after it."""


@transaction.atomic
def enqueue(kind: JobKind, *, study: Study, by: User | None = None, **arguments: Any) -> Job:
    """Queue a job, or give back the same one if it is still waiting. Workers wake after the commit."""
    key = hashlib.sha256(json.dumps([kind.handler, study.pk, arguments], sort_keys=True).encode()).hexdigest()
    locks.until_commit("job", key)
    states = [Job.State.QUEUED, Job.State.RUNNING] if kind.joins_running else [Job.State.QUEUED]
    # The lock keeps a waiting job from starting before the caller's own changes are committed.
    same = Job.objects.select_for_update().filter(key=key, state__in=states).first()
    job = same or Job.objects.create(
        study=study,
        started_by=by,
        title=kind.title,
        handler=kind.handler,
        queue=kind.queue,
        priority=kind.priority,
        arguments=arguments,
        key=key,
    )
    if same and by:
        # Whoever asks again has probably mended what postponed it.
        Job.objects.filter(pk=same.pk).exclude(not_before=None).update(not_before=None)
    # A worker may have passed over the locked row. The sweeper makes up for that, but too slowly for a tracer.
    if not same or kind.queue == Job.Queue.INTERACTIVE:
        transaction.on_commit(lambda: broker.wake(kind.queue))
    return job


def cancel(job: Job) -> None:
    """A running job notices at its next report of progress, and can no longer write its result."""
    Job.objects.unfinished().filter(pk=job.pk).update(state=Job.State.CANCELLED, message="", finished_at=Now())


def report_alive(queue: str) -> None:
    """In no transaction: one left open by a worker that froze would hold up every other worker's sweep."""
    me: dict[str, Any] = {"queue": queue, "host": socket.gethostname(), "process": os.getpid()}
    if not Worker.objects.filter(**me).update(seen_at=Now()):
        Worker.objects.create(**me, seen_at=Now())
    Worker.objects.filter(seen_at__lt=Now() - SILENCE_OF_THE_DEAD).delete()


def unserved_queues() -> list[str]:
    served = set(Worker.objects.alive().values_list("queue", flat=True))
    return [queue for queue in Job.Queue.values if queue not in served]


def excuse(job: Job) -> bool:
    """Note that an attempt ended through no fault of the job's. False once that has happened too often to believe."""
    return bool(Job.objects.filter(pk=job.pk, excused__lt=MOST_EXCUSES).update(excused=F("excused") + 1))


@transaction.atomic
def postpone(job: Job, outage: str) -> None:
    """Queue a job again after an outage has cut this attempt short. Each time, it waits a little longer."""
    attempt = Job.objects.unfinished().filter(pk=job.pk, attempt=job.attempt)
    if excuse(job):
        later = Now() + PAUSE_PER_EXCUSE * job.excused
        attempt.update(state=Job.State.QUEUED, message=f"{outage} The job will be tried again.", not_before=later)
    else:
        attempt.update(state=Job.State.FAILED, message=outage, finished_at=Now())


@transaction.atomic
def requeue_abandoned() -> None:
    """Give the jobs of dead workers to the living."""
    is_connected = RawSQL(f"EXISTS (SELECT FROM {_ITS_SESSION})", [], BooleanField())
    lost = Job.objects.unfinished().filter(
        ~Q(is_connected) | Q(heartbeat_at__lt=Now() - SILENCE_OF_THE_DEAD), state=Job.State.RUNNING
    )
    if not (ids := list(lost.select_for_update(skip_locked=True).values_list("pk", flat=True))):
        return
    with connection.cursor() as cursor:
        # A frozen worker's session still holds the locks that the next attempt needs, such as its turn on the GPU.
        cursor.execute(
            f"SELECT pg_terminate_backend(pid) FROM jobs_job, {_ITS_SESSION} "
            "AND id = ANY(%s) AND pid <> pg_backend_pid()",
            [ids],
        )
    abandoned = Job.objects.filter(pk__in=ids)
    abandoned.filter(attempt__gte=F("excused") + MOST_ATTEMPTS).update(
        state=Job.State.FAILED,
        message=f"Its worker stopped {MOST_ATTEMPTS} times, perhaps for lack of memory.",
        finished_at=Now(),
    )
    abandoned.unfinished().update(state=Job.State.QUEUED, message="Its worker stopped. It will run again.")
