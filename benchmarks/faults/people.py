"""Tracers and an admin, who work over HTTP, try again as the pages do, and remember what they were told."""

import http.client
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

import numpy as np

from annotate.accounts.models import User
from annotate.studies.models import Membership, Role, Study
from annotate.studies.services import create_study
from benchmarks.faults.site import PATIENCE_S, Stuck, settle
from benchmarks.server import Server
from mlcore import masks
from mlcore.synthetic import Clip, write_dataset, write_video

WIDTH, HEIGHT = 160, 120
UNANSWERED = 0
_TRY_AGAIN = (UNANSWERED, 503, 507)
_TUS = {"Tus-Resumable": "1.0.0", "Content-Type": "application/offset+octet-stream"}
_scenes = count(1)
"""No picture comes twice, since the same pixels are imported only once."""


@dataclass(frozen=True)
class Exchange:
    sent_at: float
    ended_at: float
    status: int
    body: Any


@dataclass
class Ledger:
    """What the server acknowledged."""

    edits: dict[int, list[tuple[UUID, str]]] = field(default_factory=dict)
    """By tracing: each revision's id and mask, in order."""
    imports: dict[int, list[str]] = field(default_factory=dict)
    """By batch: the names of its pictures and videos."""
    presses: list[set[int]] = field(default_factory=list)
    """The jobs that each double press of Retrain gave."""
    studies: list[Study] = field(default_factory=list)
    stopped: set[int] = field(default_factory=set)
    """Jobs that were cancelled, or that rightly refused to go on."""
    glimpsed: list[str] = field(default_factory=list)
    """What was half written straight after a kill."""
    surprises: list[str] = field(default_factory=list)
    """Such as answers that were neither a success nor a plain account of an outage."""

    def expect(self, holds: object, otherwise: str) -> None:
        if not holds:
            self.surprises.append(otherwise)


class Client:
    def __init__(self, server: Server, user: User, ledger: Ledger) -> None:
        self.address, self.headers, self.ledger = server.address, server.headers(user), ledger
        self.exchanges: list[Exchange] = []
        self.is_waiting = False

    def once(self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None) -> Exchange:
        link = http.client.HTTPConnection(self.address.removeprefix("http://"), timeout=PATIENCE_S)
        sent = body if body is None or isinstance(body, bytes) else json.dumps(body, default=str).encode()
        sent_at, self.is_waiting = time.time(), True
        try:
            link.request(method, path, sent, self.headers | (headers or {}))
            response = link.getresponse()
            status, text = response.status, response.read()
            is_json = text and "json" in response.headers.get("Content-Type", "")
            answer = json.loads(text) if is_json else {name.lower(): value for name, value in response.getheaders()}
        except (OSError, http.client.HTTPException):
            status, answer = UNANSWERED, None
        finally:
            self.is_waiting = False
            link.close()
        self.exchanges.append(Exchange(sent_at, time.time(), status, answer))
        return self.exchanges[-1]

    def call(self, method: str, path: str, body: Any = None) -> Any:
        deadline = time.monotonic() + PATIENCE_S
        while not self.succeeded(exchange := self.once(method, path, body)):
            if time.monotonic() > deadline or 400 <= exchange.status < 500:
                raise Stuck(f"{method} {path} got {exchange.status}: {exchange.body}")
        return exchange.body

    def succeeded(self, exchange: Exchange, *expected: int) -> bool:
        if 200 <= exchange.status < 300:
            return True
        if exchange.status not in (*_TRY_AGAIN, *expected):
            self.ledger.surprises.append(f"{exchange.status}: {exchange.body}")
        time.sleep(0.3)
        return False


class Tracer(Client):
    def take_frame(self, study: Study) -> None:
        task = self.call("POST", f"/api/studies/{study.slug}/next/", {})
        self.tracing, self.label = task["id"], task["labels"][0]["id"]
        self.ledger.edits[self.tracing] = []

    def save(self, times: int = 1) -> None:
        edits = self.ledger.edits[self.tracing]
        for _ in range(times):
            revision, mask = uuid4(), np.zeros((HEIGHT, WIDTH), bool)
            mask.flat[: len(edits) + 1] = True
            shape: dict[str, Any] = {"number": 1, "label": self.label, "mask": masks.encode(mask)}
            edit = {"id": revision, "base": edits[-1][0] if edits else None, "shapes": [shape]}
            self.call("POST", f"/api/tracings/{self.tracing}/revisions/", edit)
            edits.append((revision, shape["mask"]))


class Admin(Client):
    def declare(self, study: Study, files: dict[str, bytes]) -> Any:
        listed = [{"name": name, "size": len(data)} for name, data in files.items()]
        order = {"files": listed, "label": "stone", "approve": True}
        return self.call("POST", f"/api/studies/{study.slug}/imports/", order)

    def send(self, address: str, data: bytes, offset: int = 0) -> Exchange:
        return self.once("PATCH", address, data[offset:], _TUS | {"Upload-Offset": str(offset)})

    def upload(self, study: Study, files: dict[str, bytes]) -> int:
        batch = self.declare(study, files)
        for upload in batch["uploads"]:
            offset = 0
            while not self.succeeded(sent := self.send(upload["url"], files[upload["name"]], offset), 409):
                if sent.status not in (*_TRY_AGAIN, 409):
                    raise Stuck(f"An upload got {sent.status}: {sent.body}")
                offset = int(self.call("HEAD", upload["url"])["upload-offset"])
        return batch["id"]

    def start(self, batch: int, files: dict[str, bytes]) -> int:
        job = self.call("POST", f"/api/imports/{batch}/start/", {})["job"]
        self.ledger.imports[batch] = sorted(Path(name).name for name in files if "/images/" in name)
        return job

    def bring_in(self, study: Study, files: dict[str, bytes]) -> int:
        return self.start(self.upload(study, files), files)

    def retrain(self, study: Study, steps: int = 6) -> int:
        """Two presses at the same moment."""
        settings = {"steps": steps, "batch": 2, "dino": False}
        order = {"recipe": "fast", "settings": settings, "seed": len(self.ledger.presses)}
        with ThreadPoolExecutor(2) as pool:
            jobs = pool.map(lambda _: self.call("POST", f"/api/studies/{study.slug}/retrain/", order)["id"], range(2))
            self.ledger.presses.append(set(jobs))
        return min(self.ledger.presses[-1])

    def cancel(self, job: int) -> None:
        self.call("POST", f"/api/jobs/{job}/cancel/")
        self.ledger.stopped.add(job)


def data_set(stills: int = 2, *, traced: bool = True, video: bool = False) -> dict[str, bytes]:
    """A folder of generated pictures, one for each patient, by file name."""
    with tempfile.TemporaryDirectory() as scratch:
        seed = next(_scenes)
        folder = write_dataset(
            Path(scratch, "set"), stills, 1, kinds=["papilla"], width=WIDTH, height=HEIGHT, seed=seed
        )
        if video:
            write_video(folder / "images/film.mp4", Clip(seed, "whewellite", WIDTH, HEIGHT), seconds=0.6)
            with (folder / "frames.csv").open("a", newline="") as table:
                table.write("film.mp4,p001,,\r\n")
        found = [path for path in sorted(folder.rglob("*.*")) if traced or path.parent.name != "masks"]
        return {str(path.relative_to(scratch)): path.read_bytes() for path in found}


class Team:
    """Three studies, so that tracing, importing and training do not change each other's work."""

    def __init__(self, server: Server, ledger: Ledger, *, trained_stills: int = 5) -> None:
        tag = uuid4().hex[:8]
        admin, tracer = (User.objects.create(username=f"{role}-{tag}") for role in ("admin", "tracer"))
        self.tracing, self.importing, self.training = (
            create_study(name=f"{name} {tag}", by=admin) for name in ("Tracing", "Importing", "Training")
        )
        ledger.studies += [self.tracing, self.importing, self.training]
        Membership.objects.create(study=self.tracing, user=tracer, role=Role.TRACER)
        self.admin = Admin(server, admin, ledger)
        self.tracers = [Tracer(server, user, ledger) for user in (admin, tracer)]
        self.admin.bring_in(self.tracing, data_set(traced=False))
        if trained_stills:
            self.admin.bring_in(self.training, data_set(trained_stills))
        settle()
        for each in self.tracers:
            each.take_frame(self.tracing)
