"""Schemathesis against our OpenAPI schema, then odd values in its requests, in pages' forms, in uploads and in imports.

`python -m tests.fuzz.api CASES` generates so many for each operation. No answer may be a 500, or slow.
"""

import json
import logging
import resource
import sys
import tempfile
from pathlib import Path
from random import Random
from unittest import mock

if __name__ == "__main__":
    import django

    import tests.environment  # noqa: F401  (gives this process a data folder of its own)

    django.setup()

import hypothesis
import requests
import schemathesis
from django.core.files.storage import FileSystemStorage
from django.db import transaction
from drf_spectacular.generators import SchemaGenerator

from annotate.cases.models import Frame
from annotate.runtime import database
from annotate.tracing.models import Tracing
from tests import factories
from tests.annotate.addresses import routes
from tests.fuzz import pages, storing
from tests.fuzz.asking import Asker
from tests.fuzz.mutations import NUMBERS, ODD, WORDS, slots, some
from tests.fuzz.parsers import MOST_BYTES


def fuzz(count, folder, share=1):
    """In a transaction that the caller rolls back. `share` of the operations and pages are tried."""
    # Rolling a request back would not bring a deleted file back.
    with mock.patch.object(FileSystemStorage, "delete"):
        asker, random = Asker(folder), Random(0)
        schema = schemathesis.openapi.from_dict(_schema())
        by_path = {"/" + _as_in_schema(route): route for route in routes()}
        for operation in (each.ok() for each in schema.get_all_operations()):
            # Schemathesis cannot write an upload's body.
            if random.random() < share and not operation.path.startswith("/api/uploads/"):
                _try(asker, operation, by_path[operation.path], count, random)
        pages.fuzz(asker, count, random, share)
        _upload(asker, count, random)
    storing.fuzz(asker, count, random, share, folder)
    return asker.report()


def _schema():
    """Bodies that may be JSON are sent as JSON, which can say all that a form can."""
    schema = SchemaGenerator().get_schema(public=True)
    for operation in (each for path in schema["paths"].values() for each in path.values()):
        if "application/json" in (content := operation.get("requestBody", {}).get("content", {})):
            operation["requestBody"]["content"] = {"application/json": content["application/json"]}
    return schema


def _as_in_schema(route):
    for converter in ("<int:", "<slug:", "<uuid:", "<str:", "<"):
        route = route.replace(converter, "{")
    return route.replace(">", "}").replace("{pk}", "{id}")


def _try(asker, operation, route, count, random):
    real, url, bodies = _real_values(asker, route), asker.address(route), []
    given = {"id" if name == "pk" else name: str(value) for name, value in asker.arguments(route).items()}
    modes = [operation.as_strategy(mode, path_parameters=given) for mode in schemathesis.GenerationMode]

    @hypothesis.settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(hypothesis.strategies.one_of(modes))
    def send(case):
        options = case.as_transport_kwargs("http://localhost")
        made = requests.Request(**options | {"url": f"http://localhost{url}"}).prepare()
        kind = made.headers.get("Content-Type", "")
        asker.ask(made.method, made.path_url, made.body or b"", kind, dict(case.headers or {}))
        if kind == "application/json" and list(slots(case.body)):
            # Made-up ids and masks would be refused before the interesting code.
            for holder, key in slots(body := json.loads(made.body)):
                if key in real:
                    holder[key] = json.loads(json.dumps(real[key]))
            answer = asker.ask(made.method, url, json.dumps(body))
            bodies.append((bool(answer) and answer.status_code < 400, len(list(slots(body))), body))

    send()
    # Then one odd value at a time, in the fullest body that was accepted.
    method, body = operation.method.upper(), max(bodies, key=lambda each: each[:2], default=[{}])[-1]
    for holder, key in list(slots(body))[:30]:
        right = holder[key]
        for holder[key] in some(ODD, count, random):
            asker.ask(method, url, json.dumps(body))
        holder[key] = right
    for parameter in operation.query:
        for value in some(NUMBERS + WORDS, count, random):
            asker.ask(method, pages.with_query(url, {parameter.name: value}))


def _real_values(asker, route):
    ids, kind = asker.ids, "own_tracing" if "tracings" in route else "tracing"
    tracing = Tracing.objects.get(pk=ids[kind])
    shape = factories.shape(tracing.frame if "tracings" in route else Frame.objects.get(pk=ids["frame"]))
    head = str(tracing.head_id)
    named = {name: ids[name] for name in ("specimen", "frame", "recording", "papilla") if name in ids}
    return named | {
        **{"label": shape["label"], "mask": shape["mask"], "base": head, "revision": head, "revisions": [head]},
        **{"into": ids["patient"], "frames": [ids["frame"]], "text": "80% whewellite, 20% apatite"},
    }


def _upload(asker, count, random):
    url = f"/api/uploads/{asker.ids['upload']}/"
    for _ in range(10 * count):
        headers = {"Tus-Resumable": "1.0.0", "Upload-Offset": "0"}
        headers[random.choice([*headers, "Content-Length", "Upload-Length"])] = pages.odd_header(random)
        # The web server refuses a length that is no number, and waits for a body that is shorter than stated.
        if headers.get("Content-Length", "0") not in ("0", "1"):
            del headers["Content-Length"]
        asker.ask("PATCH", url, random.randbytes(random.randrange(1, 20)), "application/offset+octet-stream", headers)


if __name__ == "__main__":
    logging.disable()
    with database.opened(), tempfile.TemporaryDirectory() as scratch, transaction.atomic():
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
        print(json.dumps(fuzz(int(sys.argv[1]), Path(scratch))))
        transaction.set_rollback(True)
