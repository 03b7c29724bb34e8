"""The installation that a drill disturbs: its processes, and how to kill them."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

import psutil
from django.db import Error, connection

from annotate.jobs.models import Job, Worker
from annotate.runtime import postgres
from benchmarks.server import Server, serving

PATIENCE_S = 300
T = TypeVar("T")


class Stuck(Exception):
    """What should have followed by itself did not."""


def until(what: str, look: Callable[[], T | None], every: float = 0.1) -> T:
    """The first true answer. The database may be away meanwhile."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        try:
            if answer := look():
                return answer
        except Error:
            connection.close()
        time.sleep(every)
    raise Stuck(f"Waited in vain for {what}.")


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def is_gone(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def with_children(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


@dataclass(frozen=True)
class Site:
    server: Server
    log: IO[bytes]

    def child(self, word: str) -> psutil.Process:
        """The process that `up` started with this word in its command, once it is alive."""
        children = psutil.Process(self.server.process.pid).children

        def find() -> psutil.Process | None:
            with suppress(psutil.NoSuchProcess):
                return next((each for each in children() if not is_gone(each) and word in each.cmdline()), None)
            return None

        return until(f"the {word} process", find)

    def worker(self, queue: str) -> psutil.Process:
        def ready() -> psutil.Process | None:
            process = self.child(queue)
            return process if Worker.objects.filter(process=process.pid).exists() else None

        return until(f"the {queue} worker", ready)


def database() -> psutil.Process:
    """The server of this scratch folder's own cluster."""
    until("the database", lambda: Job.objects.count() + 1)
    return psutil.Process(int((postgres.CLUSTER / "postmaster.pid").read_text().split()[0]))


def settle() -> None:
    until("every job to end", lambda: not Job.objects.unfinished().exists())


@contextmanager
def started(*options: str, **variables: str) -> Iterator[Site]:
    """`lithotrace up`. It complains throughout a drill, so its log is shown only if the drill breaks off."""
    with tempfile.NamedTemporaryFile("ab") as log, serving(os.environ | variables, *options, log=log) as server:
        try:
            yield Site(server, log)
        except Exception:
            print(Path(log.name).read_text()[-5000:], file=sys.stderr)
            raise
