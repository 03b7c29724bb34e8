"""Tracers at work over HTTP: one alone, ten saving as fast as they can, and twenty clicking at once."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from statistics import median
from threading import Barrier
from typing import Any
from uuid import uuid4

import numpy as np

from annotate.accounts.models import User
from annotate.tracing.models import Revision
from benchmarks.app_addresses import TRACERS, World
from benchmarks.server import Server
from mlcore import masks
from mlcore.errors import Refusal

SAVERS, SECONDS_OF_SAVING = 10, 4
FRAMES_EACH, CLICKS_EACH = 4, 3


class Person:
    """One signed-in connection."""

    def __init__(self, server: Server, user: User) -> None:
        self._headers = server.headers(user)
        self._connection = HTTPConnection(server.address.removeprefix("http://"), timeout=120)
        self.ms: dict[str, list[float]] = {}

    def fetch(self, method: str, url: str, body: Any = None) -> tuple[int, bytes, float]:
        """The status, the body, and the milliseconds until all of it had arrived."""
        sent, started = None if body is None else json.dumps(body), time.perf_counter()
        self._connection.request(method, url, sent, self._headers)
        answer = self._connection.getresponse()
        return answer.status, answer.read(), 1000 * (time.perf_counter() - started)

    def post(self, what: str, url: str, body: Any) -> Any:
        status, answer, ms = self.fetch("POST", f"/api/{url}/", body)
        if status not in (200, 201):
            raise Refusal(f"The server answered {status} to {what}: {answer[:200]!r}")
        self.ms.setdefault(what, []).append(ms)
        return json.loads(answer)

    def reconnect(self) -> None:
        """The server hangs up on a connection that has been idle."""
        self._connection.close()
        self._connection.connect()


class Tracer(Person):
    def __init__(self, server: Server, world: World, number: int) -> None:
        super().__init__(server, world.pattern.tracers[number])
        self._slug, frame = world.study.slug, world.pattern.frame
        truth = masks.decode(world.pattern.mask, frame.height, frame.width)
        self._edits = [masks.encode(np.roll(truth, shift, axis=1)) for shift in (1, 2)]
        rows, columns = np.nonzero(truth)
        self._points = [[int(columns[at]), int(rows[at]), 1] for at in (len(rows) // part for part in (2, 3, 4))]
        self.frames: list[int] = []
        self.saved: list[str] = []

    def take_next(self, what: str = "next frame") -> None:
        self._task = self.post(what, f"studies/{self._slug}/next", {})
        self._base = self._task["revision"] and self._task["revision"]["id"]
        self.frames.append(self._task["frame"]["id"])

    def click(self) -> None:
        url, mask = f"frames/{self.frames[-1]}/clicks", None
        self.post("opening", url, {})
        for count in range(1, CLICKS_EACH + 1):
            [mask] = self.post("click", url, {"points": self._points[:count], "mask": mask, "most": 1})["masks"]

    def save(self, *, submit: bool = False) -> None:
        """Two shapes, of which one has changed."""
        label, turn = self._task["labels"][0]["id"], len(self.saved) % 2
        shapes = [{"number": number, "label": label, "mask": self._edits[edit]} for number, edit in ((1, 0), (2, turn))]
        edit = {"id": str(uuid4()), "base": self._base, "shapes": shapes, "active_ms": 900, "submit": submit}
        self._base = self.post("submit" if submit else "save", f"tracings/{self._task['id']}/revisions", edit)["id"]
        self.saved.append(self._base)


def alone(server: Server, world: World, frames: int, source: str) -> dict[str, float]:
    """Median milliseconds. `source` says where the frames come from at this point."""
    tracer = Tracer(server, world, 0)
    for _ in range(frames):
        tracer.take_next(f"next frame, {source}")
        tracer.save()
        tracer.save()
        tracer.save(submit=True)
    return {what: median(times) for what, times in tracer.ms.items()}


def saving(server: Server, world: World) -> dict[str, float]:
    tracers = [Tracer(server, world, number) for number in range(SAVERS)]
    for tracer in tracers:
        tracer.take_next()
    started = time.perf_counter()

    def keep_saving(tracer: Tracer) -> None:
        while time.perf_counter() - started < SECONDS_OF_SAVING:
            tracer.save()

    with ThreadPoolExecutor(SAVERS) as pool:
        list(pool.map(keep_saving, tracers))
    rate = sum(len(tracer.saved) for tracer in tracers) / (time.perf_counter() - started)
    for tracer in tracers:
        tracer.save(submit=True)
    return {f"saves a second from {SAVERS} clients": rate, "saves lost": _lost(tracers)}


def clicking(server: Server, world: World) -> dict[str, float]:
    """Everybody asks for each frame at the same moment, and nobody pauses."""
    tracers, together = [Tracer(server, world, number) for number in range(TRACERS)], Barrier(TRACERS, timeout=120)

    def work(tracer: Tracer) -> None:
        for _ in range(FRAMES_EACH):
            together.wait()
            tracer.take_next()
            tracer.click()
            tracer.save(submit=True)

    started = time.perf_counter()
    with ThreadPoolExecutor(TRACERS) as pool:
        list(pool.map(work, tracers))
    seconds, clicks = time.perf_counter() - started, [ms for tracer in tracers for ms in tracer.ms["click"]]
    handed = Counter(frame for tracer in tracers for frame in tracer.frames)
    return {
        "frames handed to the crowd": handed.total(),
        "frames handed out twice": sum(count > 1 for count in handed.values()),
        "the crowd's saves lost": _lost(tracers),
        "the crowd's clicks a second": len(clicks) / seconds,
        "the crowd's median click (ms)": median(clicks),
        "the crowd's slowest click (ms)": max(clicks),
    }


def _lost(tracers: list[Tracer]) -> int:
    acknowledged = [pk for tracer in tracers for pk in tracer.saved]
    return len(acknowledged) - Revision.objects.filter(pk__in=acknowledged, refused=False).count()
