"""kill -9 at seeded moments, each inside the activity that it is counted for."""

import json
import math
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count, cycle, islice, product
from random import Random
from statistics import median
from typing import Any

import psutil
from django.db.models import QuerySet
from tqdm import tqdm

from annotate.cases.models import Recording
from annotate.imports.services import IMPORT
from annotate.jobs.models import Job
from annotate.learning.models import ModelVersion
from annotate.learning.services import RETRAIN
from annotate.sam.services import EMBED_AHEAD
from benchmarks.faults import checks
from benchmarks.faults.people import Client, Ledger, Team, data_set
from benchmarks.faults.site import (
    PATIENCE_S,
    Site,
    Stuck,
    database,
    is_gone,
    kill,
    settle,
    started,
    until,
    with_children,
)
from benchmarks.seeds import seeded
from benchmarks.server import up_command

VICTIMS, ACTIVITIES = ("web", "worker", "database"), ("saving", "importing", "training")
_QUEUES = {"saving": Job.Queue.INTERACTIVE, "importing": Job.Queue.MEDIA, "training": Job.Queue.TRAIN}
_HANDLERS = {"import": IMPORT.handler, "embedding": EMBED_AHEAD.handler, "training": RETRAIN.handler}
_IMPORT_PHASES = {
    "web": ["uploading", "uploading", "import"],
    "worker": ["import", "import", "embedding"],
    "database": ["uploading", "import", "import", "embedding"],
}
MOST_TRIES = 10


@dataclass(frozen=True)
class Kill:
    victim: str
    activity: str
    interrupted: bool
    """A request failed or a job had to run again, as opposed to carrying on beside the dead process."""
    seconds: float
    """Until the activity was complete, and every process back."""


def plan(kills: int) -> list[tuple[str, str]]:
    pairs = list(islice(cycle(product(VICTIMS, ACTIVITIES)), kills))
    Random(seeded()).shuffle(pairs)
    return pairs


class Killer:
    def __init__(self, site: Site, team: Team, ledger: Ledger, pool: ThreadPoolExecutor) -> None:
        self.site, self.team, self.ledger, self.pool = site, team, ledger, pool
        self.missed = 0
        self._imports = count()
        self._lengths: dict[str, list[float]] = defaultdict(list)

    def land(self, victim: str, activity: str, random: Random) -> Kill:
        """A moment that turns out to lie outside the activity does not count, and another is drawn."""
        phase = random.choice(_IMPORT_PHASES[victim]) if activity == "importing" else activity
        # The first run loads the networks, and would make the others look longer than they are.
        while len(self._lengths[phase]) < 1 + (phase == "training"):
            self._try(victim, activity, phase, math.inf, [])
        for _ in range(MOST_TRIES):
            delay = random.random() * median(self._lengths[phase][-(len(self._lengths[phase]) // 2 or 1) :])
            if landed := self._try(victim, activity, phase, delay, self._processes(victim, activity, random)):
                return landed
            self.missed += 1
        raise Stuck(f"No kill of the {victim} fell within {phase}.")

    def _processes(self, victim: str, activity: str, random: Random) -> list[psutil.Process]:
        """The parent, its children or all of them, since each leaves a different mess."""
        if victim == "worker":
            return [self.site.worker(_QUEUES[activity])]
        parent, *children = family = with_children(self.site.child("granian") if victim == "web" else database())
        if victim == "database":
            children = [min(children, key=psutil.Process.create_time)]  # a session might end by itself meanwhile
        return random.choice([family, [parent], children])

    def _try(self, victim: str, activity: str, phase: str, delay: float, doomed: list[psutil.Process]) -> Kill | None:
        team = self.team
        clients: list[Client] = [*team.tracers] if activity == "saving" else [team.admin]
        known = max(Job.objects.values_list("pk", flat=True))
        jobs = Job.objects.filter(pk__gt=known, handler=_HANDLERS.get(phase, ""))
        family = with_children(doomed[0]) if doomed else []
        asking = self._begin(activity)
        if activity == "training":
            # A press that was cut off, and sent again after its run had ended, would rightly start another.
            wait(asking)
        is_on = self._is_on(phase, jobs, asking)
        until(phase, lambda: is_on() or (phase in _HANDLERS and jobs.exclude(finished_at=None).exists()), 0.02)
        began = time.monotonic()
        while (is_within := is_on()) and (left := began + delay - time.monotonic()) > 0:
            time.sleep(min(left, 0.03))
        if not is_within:
            self._lengths[phase].append(time.monotonic() - began)
            self._finish(activity, asking)
            return None
        before, was_alive = time.time(), not is_gone(doomed[0])
        kill(doomed)
        after = time.time()
        until("a look at what is stored", self._glimpse)
        until("what the dead left behind to stop", lambda: all(map(is_gone, family)))
        self._finish(activity, asking)
        if phase in _HANDLERS:
            job = jobs.filter(created_at__lt=_moment(before)).earliest("pk")
            landed, interrupted = bool(job.finished_at and job.finished_at > _moment(after)), job.attempt > 1
        else:
            exchanges = [each for client in clients for each in client.exchanges if each.ended_at > after]
            landed = any(each.sent_at < before for each in exchanges)
            interrupted = any(not 200 <= each.status < 300 for each in exchanges)
        return Kill(victim, activity, interrupted, time.time() - after) if landed and was_alive else None

    def _begin(self, activity: str) -> list[Future[Any]]:
        team = self.team
        if activity == "saving":
            return [self.pool.submit(tracer.save, 5) for tracer in team.tracers]
        if activity == "training":
            return [self.pool.submit(team.admin.retrain, team.training)]
        return [self.pool.submit(team.admin.bring_in, team.importing, data_set(video=next(self._imports) % 3 == 0))]

    def _is_on(self, phase: str, jobs: QuerySet[Job], asking: list[Future[Any]]) -> Callable[[], bool]:
        if phase in _HANDLERS:
            return jobs.filter(state=Job.State.RUNNING).exists
        return lambda: not all(each.done() for each in asking)

    def _glimpse(self) -> bool:
        newest = [*Recording.objects.order_by("-pk").values_list("pk", flat=True)[:3]]
        models = ModelVersion.objects.order_by("-pk")[:1]
        self.ledger.glimpsed += list(checks.half_written(Recording.objects.filter(pk__in=newest), models))
        return True

    def _finish(self, activity: str, asking: list[Future[Any]]) -> None:
        """Whatever the activity was, a tracer saves during the recovery and after it."""
        if activity != "saving":
            self.team.tracers[0].save()
        for each in wait(asking).done:
            each.result()
        settle()
        for queue in Job.Queue.values:
            self.site.worker(queue)
        self.team.tracers[1].save()


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def drill(ledger: Ledger, pairs: list[tuple[str, str]], up_twice: bool = True) -> dict[str, Any]:
    trains = any(activity == "training" for _, activity in pairs)
    with started() as site, ThreadPoolExecutor(2) as pool:
        team = Team(site.server, ledger, trained_stills=5 if trains else 0)
        killer = Killer(site, team, ledger, pool)
        shown = tqdm(pairs, "Kills", leave=False)
        kills = [
            killer.land(victim, activity, Random(seeded(number))) for number, (victim, activity) in enumerate(shown)
        ]
        if up_twice:
            _start_twice(site, team, ledger)
    groups = {
        pair: [each for each in kills if (each.victim, each.activity) == pair]
        for pair in sorted(set(map(tuple, pairs)))
    }
    table = [
        {
            "killed": victim,
            "during": activity,
            "kills": len(group),
            "interrupted it": sum(each.interrupted for each in group),
            "median s to recover": median(each.seconds for each in group),
            "most s": max(each.seconds for each in group),
        }
        for (victim, activity), group in groups.items()
    ]
    return {"kills": table, "moments that missed, and were drawn again": killer.missed}


def _start_twice(site: Site, team: Team, ledger: Ledger) -> None:
    """Beside a running `up`; and then, after killing that one, two at the same moment."""
    second = subprocess.run(up_command(), capture_output=True, text=True, timeout=PATIENCE_S)
    ledger.expect(second.returncode == 1 and "up already" in second.stderr, f"A second `up` said: {second.stderr}")
    team.tracers[0].save()

    first, *children = with_children(psutil.Process(site.server.process.pid))
    kill([first])
    until("the children of a killed `up` to stop", lambda: all(map(is_gone, children)))
    with ExitStack() as stack:
        rivals = []
        for _ in range(2):
            command = up_command("--no-workers")
            rivals.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=site.log)))
            stack.callback(rivals[-1].communicate)
            stack.callback(rivals[-1].terminate)
        announced = [json.loads(line) for rival in rivals if rival.stdout and (line := rival.stdout.readline())]
        ledger.expect(len(announced) == 1, f"Of two `up` that started together, {len(announced)} ran.")
        for each in announced:
            team.tracers[0].address = each["address"]
            team.tracers[0].save()
