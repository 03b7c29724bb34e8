"""The one task, and the sweeper that runs beside it."""

import logging
import os
import sys
import tempfile
import threading
import time
import warnings
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning
from django.db import close_old_connections, connection
from kombu.transport import TRANSPORT_ALIASES

from annotate.exports.services import remove_expired
from annotate.imports import uploads
from annotate.imports.scratch import scratch_folder
from annotate.jobs import broker, running, services
from annotate.jobs.broker import app
from annotate.jobs.models import Job
from annotate.runtime import fitness, outages
from annotate.sam import embeddings
from annotate.withdrawal import memory
from mlcore.errors import Refusal
from workers.transport import Transport

SECONDS_BETWEEN_SWEEPS = 2
logger = logging.getLogger(__name__)


@app.task(name=broker.WAKE_UP)
def work(queue: str) -> None:
    close_old_connections()
    running.work_through(Job.objects.filter(queue=queue))


def sweep(queue: str) -> None:
    """Make up for dead workers and lost messages."""
    while True:
        try:
            services.report_alive(queue)
            services.requeue_abandoned()
            # A worker that takes one job at a time looks for the next by itself. Messages would only pile up.
            is_free = queue == Job.Queue.INTERACTIVE or not running.under_way
            if is_free and Job.objects.due().filter(queue=queue).exists():
                broker.wake(queue)
            if queue == Job.Queue.MEDIA:
                uploads.discard_abandoned()
                remove_expired()
        except Exception as error:
            outage = outages.cause(error)
            logger.warning("The sweep failed, and will be tried again. %s", outage, exc_info=not outage)
            connection.close()
        time.sleep(SECONDS_BETWEEN_SWEEPS)


def leave() -> None:
    """Celery would wait for the job, which may take hours. It resumes in the next worker instead."""
    try:
        for job in list(running.under_way):
            services.excuse(job)
    finally:
        os._exit(0)


def check_settings() -> None:
    """A worker may start before the database, its tables or the file store are there."""
    while True:
        try:
            fitness.require_own_session()
            return fitness.require_own_store()
        except Refusal as refusal:
            sys.exit(str(refusal))
        except Exception as error:
            logger.warning("The worker cannot start yet. %s", outages.cause(error) or type(error).__name__)
        finally:
            connection.close()
        time.sleep(SECONDS_BETWEEN_SWEEPS)


def serve(queue: str) -> None:
    is_interactive = queue == Job.Queue.INTERACTIVE
    # The SQL transport rejects this as an option.
    Transport.polling_interval = 0.03 if is_interactive else 0.3
    TRANSPORT_ALIASES["sqla"] = f"{Transport.__module__}:Transport"

    @signals.worker_ready.connect(weak=False)
    def start_sweeping(**_: Any) -> None:
        threading.Thread(target=sweep, args=[queue], daemon=True).start()
        memory.keep_watch()
        if is_interactive:
            threading.Thread(target=embeddings.warm_up, daemon=True).start()

    @signals.worker_shutting_down.connect(weak=False)
    def stop(**_: Any) -> None:
        # The signal may have caught this thread in the middle of a query.
        threading.Thread(target=leave).start()

    # Celery warns root about pickled messages, which are not accepted here.
    warnings.simplefilter("ignore", SecurityWarning)
    # Neither pool forks, which torch does not survive. Threads let a zoomed click pass a propagation.
    pool = ["--pool=threads", "--concurrency=3"] if is_interactive else ["--pool=solo"]
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    with scratch_folder() as scratch:
        # A killed job's temporary files hold patients' pictures. Here, the next worker to start removes them.
        tempfile.tempdir = str(scratch)
        app.worker_main(["--quiet", "worker", f"--queues={queue}", f"--hostname={queue}@%h", *pool, *alone])
