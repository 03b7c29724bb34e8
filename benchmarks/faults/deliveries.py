"""Redis as the broker, and two trainers on one device: lost, repeated and late messages, and a frozen worker."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil
import redis
from django.db import transaction

from annotate.cases.models import Frame
from annotate.jobs import broker
from annotate.jobs.models import Job, Worker
from annotate.learning.services import lock_models
from annotate.runtime import home
from benchmarks.faults.people import Ledger, Team, data_set
from benchmarks.faults.site import Site, kill, settle, started, until
from benchmarks.faults.worker import VISIBILITY_S
from benchmarks.server import free_port
from mlcore.errors import Refusal

_ENDLESS = 1_000_000


class Deployment:
    """The processes beside the web server. Leaving the stack kills them."""

    def __init__(self, stack: ExitStack, program: str) -> None:
        self._stack, self._program, self._port = stack, program, free_port()
        self.address = f"redis://127.0.0.1:{self._port}"
        self.start_redis()

    def start_redis(self) -> None:
        command = [self._program, "--bind", "127.0.0.1", "--port", str(self._port), "--save", ""]
        self._redis = self._start(command, stdout=subprocess.DEVNULL, cwd=home.folder("redis"))
        until("Redis", lambda: any(link.status == "LISTEN" for link in self._redis.net_connections()))

    @contextmanager
    def redis_killed(self) -> Iterator[None]:
        """It comes back empty, as the deployment's does."""
        self._redis.kill()
        self._redis.wait()
        yield
        self.start_redis()

    def start_worker(self, queue: str, site: Site) -> psutil.Process:
        command = [sys.executable, "-m", "benchmarks.faults.worker", queue]
        worker = self._start(command, stderr=site.log, env=os.environ | {"CELERY_BROKER_URL": self.address})
        until(f"a {queue} worker", Worker.objects.filter(process=worker.pid).exists)
        return worker

    def deliver(self, queue: str) -> None:
        with broker.app.connection_for_write(self.address) as link:
            broker.app.send_task(broker.WAKE_UP, args=[queue], queue=queue, connection=link)

    def unacknowledged(self) -> set[Any]:
        with redis.Redis(port=self._port, host="127.0.0.1") as client:
            return set(client.zrange("unacked_index", 0, -1, withscores=True))

    def _start(self, command: list[str], **options: Any) -> Any:
        process = self._stack.enter_context(psutil.Popen(command, **options))
        self._stack.callback(kill, [process])
        return process


def drill(ledger: Ledger) -> dict[str, Any]:
    tools = Path(sys.prefix).parent / ".tools/redis-server/bin"
    if not (program := shutil.which("redis-server") or shutil.which("redis-server", path=tools)):
        raise Refusal("redis-server is not installed.")
    with ExitStack() as stack:
        deployment = Deployment(stack, program)
        site = stack.enter_context(started("--no-workers", CELERY_BROKER_URL=deployment.address))
        deployment.start_worker(Job.Queue.MEDIA, site)
        trainers = [deployment.start_worker(Job.Queue.TRAIN, site)]
        team = Team(site.server, ledger, trained_stills=2)

        with transaction.atomic():
            # The run cannot store its model while this lock is held, so it lasts without costing anything.
            lock_models(team.training)
            late = team.admin.retrain(team.training)
            _reach(late, "")
            time.sleep(VISIBILITY_S + 1)
            held = deployment.unacknowledged()
            # A worker that starts puts overdue messages back in the queue.
            trainers.append(deployment.start_worker(Job.Queue.TRAIN, site))
            until("the overdue message to be delivered again", lambda: not held & deployment.unacknowledged())
        _ends_after_one_attempt(late, ledger)

        doubled = team.admin.retrain(team.training)
        for _ in trainers:
            deployment.deliver(Job.Queue.TRAIN)
        _ends_after_one_attempt(doubled, ledger)

        figures = {
            "messages delivered again after the visibility timeout": len(held),
            **_restart_redis(deployment, team, ledger),
            **_share_the_device(team, ledger),
            **_freeze(trainers, team),
        }
        settle()
    return figures


def _restart_redis(deployment: Deployment, team: Team, ledger: Ledger) -> dict[str, float]:
    """While one job runs, and while another is asked for."""
    running = team.admin.retrain(team.training)
    _reach(running, "")
    with deployment.redis_killed():
        asked = team.admin.bring_in(team.importing, data_set())
        answer = team.admin.exchanges[-1]
        team.tracers[0].save()
    back = time.monotonic()
    _reach(asked, "")
    waited = time.monotonic() - back
    for job in (running, asked):
        _ends_after_one_attempt(job, ledger)
    return {
        "s to queue a job without Redis": answer.ended_at - answer.sent_at,
        "s from Redis's return until that job ran": waited,
    }


def _share_the_device(team: Team, ledger: Ledger) -> dict[str, int]:
    """While one run trains, a second waits and new frames are embedded."""
    first = team.admin.retrain(team.training, _ENDLESS)
    _reach(first, "Training")
    second = team.admin.retrain(team.training)
    _reach(second, "Waiting")
    steps = Job.objects.get(pk=first).done
    embedded = Frame.objects.filter(study=team.importing).exclude(vector=None)
    before = embedded.count()
    team.admin.bring_in(team.importing, data_set())
    until("embedding during training", lambda: embedded.count() == before + 2)
    until("training to go on", Job.objects.unfinished().filter(pk=first, done__gt=steps).exists)
    ledger.expect(Job.objects.get(pk=second).message.startswith("Waiting"), "Two runs trained on one device.")
    team.admin.cancel(first)
    _ends_after_one_attempt(second, ledger)
    return {"frames embedded during one training, while another waited": embedded.count() - before}


def _freeze(trainers: list[psutil.Process], team: Team) -> dict[str, float]:
    """The worker that holds the job, and the device, stops without dying. It wakes once the other has finished."""
    standby, frozen = trainers
    standby.suspend()
    job = team.admin.retrain(team.training, steps=20)
    _reach(job, "Training")
    frozen.suspend()
    since = time.monotonic()
    standby.resume()
    until("another worker to take over", Job.objects.filter(pk=job, attempt=2).exists)
    waited = time.monotonic() - since
    settle()
    frozen.resume()
    until("the frozen worker to give up its attempt", Job.objects.filter(pk=job, excused=1).exists)
    return {"s until a frozen worker's job was taken over": waited}


def _reach(job: int, message: str) -> None:
    until(f"job {job} to start", Job.objects.filter(pk=job, attempt__gt=0, message__startswith=message).exists, 0.03)


def _ends_after_one_attempt(job: int, ledger: Ledger) -> None:
    until(f"job {job} to end", Job.objects.filter(pk=job).exclude(finished_at=None).exists)
    ledger.expect(Job.objects.get(pk=job).attempt == 1, f"Job {job} was started more than once.")
