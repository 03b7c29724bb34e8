"""Something to ask of every address. The rows that addresses name come from the test that walks them as each role."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from django.core.files.storage import FileSystemStorage
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from annotate.accounts.models import User
from annotate.cases.models import Recording
from annotate.learning.models import ModelVersion
from annotate.studies.models import Membership, Role, Study
from annotate.studies.services import create_study
from benchmarks import app_bodies, samples
from benchmarks.app_rows import Pattern
from mlcore import masks, synthetic
from mlcore.errors import Refusal

TRACERS = 20
_NOT_IN_A_STUDY = r"join/|reset/|sign-out/|account/.|api/schema/"
"""Signing in and up, and the API's schema, read nothing that grows."""
_SEARCHES = {
    "frames/": [
        *("status=approved", "status=skipped", "label=papilla", "label=plug", "outcome=empty", "split=test"),
        *("tracer=tracer-1", "patient={code}", "status=approved&label=plug&tracer=tracer-1", "page=100"),
    ],
    "review/": ["tracer=tracer-1", "label=plug", "reads=two"],
    "patients/": ["q={code}"],
    "specimens/": ["show=call"],
    "papillae/": ["all=1"],
    "labs/": ["show=waiting"],
    "audit/": ["who=tracer-1", "action=withdrew"],
}


class Ask(NamedTuple):
    name: str
    method: str
    url: str
    user: User
    body: Any = None


@dataclass(frozen=True)
class World:
    study: Study
    pattern: Pattern
    admin: User
    ids: dict[str, Any]
    """By the kind of row that an address names."""


def make_world(folder: Path, width: int, height: int) -> World:
    study, admin = create_study(name="Scale"), User.objects.create(username="admin")
    tracers = [User.objects.create(username=f"tracer-{number + 1}") for number in range(TRACERS + 1)]
    Membership.objects.create(study=study, user=admin, role=Role.ADMIN)
    Membership.objects.bulk_create(Membership(study=study, user=each, role=Role.TRACER) for each in tracers)
    ids = _from_tests("world").one_of_everything(study, [admin], folder)[admin]
    [file] = (synthetic.write_dataset(folder / "set", 1, 1, width=width, height=height) / "images").iterdir()
    [frame] = samples.import_file(study, file)
    ModelVersion.objects.filter(pk=ids["classifier"]).update(live=True)
    video, classifier = Recording.objects.get(pk=ids["recording"]), ModelVersion.objects.get(pk=ids["classifier"])
    mask = masks.encode(samples.true_mask(file))
    return World(study, Pattern(frame, mask, video, classifier, tracers, admin), admin, ids)


def asks(world: World) -> Iterator[Ask]:
    """Each address with each method that it serves, as an admin; and searches, and a tracer's own pages."""
    client, bodies = signed_in(world.admin), app_bodies.by_request(world.study, world.admin, world.ids)
    code = world.study.patients.filter(code__startswith="g").earliest("pk").code
    rule_for = _from_tests("test_access").rule_for
    for route in dict.fromkeys(_from_tests("addresses").routes()):
        if re.match(_NOT_IN_A_STUDY, route):
            continue
        kind, reader, _ = rule_for(route) or (None, None, None)
        ids = world.ids | {"slug": world.study.slug, "pk": world.ids.get(kind or "")}
        url = "/" + re.sub(r"<\w+:(\w+)>", r"{\1}", route).format_map(ids)
        name = re.sub(r"<\w+:(\w+)>", "N", route.replace("studies/<slug:slug>", "S")) or "/"
        for method in _methods(client, url, name, bodies):
            yield Ask(f"{method} {name}", method, url, world.admin, bodies.get(f"{method} {name}"))
            if method == "GET" and reader == Role.TRACER and "N" not in name:
                yield Ask(f"GET {name} as a tracer", method, url, world.pattern.tracers[0])
            for query in _SEARCHES.get(re.sub("^(api/)?S/(settings/)?", "", name), []) if method == "GET" else []:
                yield Ask(f"GET {name}?{query}", method, f"{url}?{query.format(code=code)}", world.admin)


def _methods(client: Client, url: str, name: str, bodies: dict[str, Any]) -> list[str]:
    """An endpoint lists its own. A page that shows things is posted to only if a form is given for it."""
    if name.startswith("api/") and (allowed := client.options(url).get("Allow")):
        return [method for method in ("GET", "POST", "PUT", "PATCH", "DELETE") if method in allowed]
    if rolled_back(client, Ask(name, "GET", url, User()))[0] == 405:
        return ["POST"]
    return ["GET", "POST"] if f"POST {name}" in bodies else ["GET"]


def signed_in(user: User) -> Client:
    client = Client(raise_request_exception=False, headers={"Host": "localhost", "Tus-Resumable": "1.0.0"})
    client.force_login(user)
    return client


def rolled_back(client: Client, ask: Ask) -> tuple[int, list[dict[str, str]]]:
    """The status and the queries, from the application in this process. The request leaves nothing behind."""
    send = getattr(client, ask.method.lower())
    options = {"content_type": "application/json"} if ask.url.startswith("/api/") and ask.method != "GET" else {}
    connection.queries_log.clear()
    with mock.patch.object(FileSystemStorage, "delete"), transaction.atomic():
        with CaptureQueriesContext(connection) as queries:
            answer = send(ask.url, ask.body, **options)
            answer.getvalue()
        transaction.set_rollback(True)
    client.cookies.pop("messages", None)
    return answer.status_code, queries.captured_queries


def _from_tests(module: str) -> Any:
    try:
        return import_module(f"tests.annotate.{module}")
    except ImportError:
        raise Refusal("This needs a checkout and its test tools. There, `./run bench app` installs them.") from None
