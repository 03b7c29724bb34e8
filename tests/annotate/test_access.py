"""Asks for every address, with every method, as everybody. An address that is not listed here fails the test."""

import re
from types import SimpleNamespace

import pytest
from django.core.files.storage import FileSystemStorage
from django.db import transaction
from django.test import Client

from annotate.studies.models import Role
from tests import factories
from tests.annotate.addresses import routes
from tests.annotate.world import one_of_everything

T, R, A = Role.TRACER, Role.REVIEWER, Role.ADMIN
PUBLIC = r"join/|reset/|sign-in/|health/|account/(inactive|oidc|two-factor/authenticate|providers/(login|signup))"
ANY_MEMBER = r"$|sign-out/|account/|new-study/|api/(schema|docs|studies|recipes|labs/parse)/$"

EXCEPTIONS = {
    "api/studies/<slug:slug>/papillae/grades/": (None, T, A),
    "studies/<slug:slug>/labs/rule/": (None, A, A),
}
# The first pattern that fits gives the row that `pk` names, and the lowest roles that read and write.
# "api/" and "studies/<slug>/" are taken off the route first.
RULES = [
    (r"$|glance|dashboard|protocol/($|panel|<)|statistics", None, T, A),
    (r"trace|next|practice", None, T, T),
    (r"settings/labels/<|labels/<", "label", A, A),
    (r"people/invitations", "invitation", A, A),
    (r"people/<|members/<", "membership", A, A),
    (r"settings|labels|people|members|invitations|audit|protocol/edit", None, A, A),
    (r"examples", "example", T, T),
    (r"papillae/settings", None, A, A),
    (r"papillae/patients/<int:pk>/mark", "patient", T, T),
    (r"papillae/(patients|composition)|coverage|patients/<int:pk>/coverage", "patient", R, R),
    (r"papillae/recordings|recordings/<int:pk>/papillae", "recording", T, T),
    (r"papillae", "papilla", T, T),
    (r"jobs", "job", A, A),
    (r"patients/(blanking|recorders)|recorders", "recorder", A, A),
    (r"batches", "batch", A, A),
    (r"(patients/)?recordings/<int:pk>/frames", "recording", T, T),
    (r"(patients/)?recordings/<int:pk>/(blanking|original|voxels|unblanked)", "recording", A, A),
    (r"recordings/<int:pk>/(analysis|overlay)|specimens/recordings", "recording", R, R),
    (r"(patients/)?recordings", "recording", T, A),
    (r"patients/(new|<int:pk>/(code|withdrawal))", "patient", A, A),
    (r"patients/<int:pk>/procedures", "patient", R, R),
    (r"patients", "patient", T, A),
    (r"procedures", "procedure", R, R),
    (r"labs/rule", None, R, A),
    (r"labs/patients", "patient", R, R),
    (r"labs|specimens/<int:pk>/lab-results", "specimen", R, R),
    (r"specimens/patients", "patient", R, R),
    (r"specimens/jobs", "specimen_job", R, R),
    (r"specimens/maps|models/<int:pk>/map", "classifier", R, R),
    (r"specimens|concordance", "specimen", R, R),
    (r"frames/<int:pk>/uncertainty", "picked_frame", R, R),
    (r"frames/(<int:pk>/reopen|actions)", "frame", R, R),
    (r"frames/<int:pk>/(clicks|propagations|suggestions|open)", "frame", T, T),
    (r"frames/<int:pk>/(levels|equalised)", "film", T, T),
    (r"frames", "frame", T, R),
    (r"tracings/<int:pk>/correction", "tracing", R, R),
    (r"tracings", "own_tracing", T, T),
    (r"revisions/<uuid:pk>/($|restore)", "own_revision", T, T),
    (r"revisions", "revision", R, R),
    (r"reviews", "own_review", R, R),
    (r"review", None, R, R),
    (r"snapshots", "snapshot", R, A),
    (r"(models/)?runs|training-policy", "run", A, A),
    (r"models/<int:pk>/download", "model", A, A),
    (r"disputes/<", "dispute", R, R),
    (r"(models/)?disputes|progress", None, R, A),
    (r"(models/)?rounds", "round", R, A),
    (r"models|retrain", "model", R, A),
    (r"uploads", "upload", A, A),
    (r"imports", "batch", A, A),
    (r"exports", "export", A, A),
]
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


def rule_for(route):
    short = route.removeprefix("api/").removeprefix("studies/<slug:slug>/")
    return EXCEPTIONS.get(route) or next((rule for pattern, *rule in RULES if re.match(pattern, short)), None)


def status(client, method, url):
    with transaction.atomic():
        answer = client.generic(method, url, "{}", "application/json", headers={"Tus-Resumable": "1.0.0"})
        transaction.set_rollback(True)
    return 401 if answer.get("Location", "").startswith("/sign-in/") else answer.status_code


def visitor(user, rows):
    client = Client(raise_request_exception=False)
    if user:
        client.force_login(user)
    return SimpleNamespace(client=client, rows=rows)


@pytest.fixture
def visitors(study, tracer, reviewer, admin, monkeypatch, tmp_path):
    # Each request is rolled back, which would not bring a deleted file back.
    monkeypatch.setattr(FileSystemStorage, "delete", lambda *_: None)
    members = {T: tracer, R: reviewer, A: admin}
    rows = one_of_everything(study, members.values(), tmp_path)
    found = {role: visitor(user, rows[user]) for role, user in members.items()}
    outsider = factories.member(factories.study(), A)
    return {"anonymous": visitor(None, rows[admin]), "outsider": visitor(outsider, rows[admin]), **found}


def test_every_address_admits_the_right_people(study, visitors):
    faults = []
    for route in routes():
        if re.match(PUBLIC, route):
            continue
        if re.match(ANY_MEMBER, route):
            if status(visitors["anonymous"].client, "GET", f"/{route}") != 401:
                faults.append(f"{route}: open to anybody")
        elif rule := rule_for(route):
            faults += [f"{route}: {fault}" for fault in walk(route.replace("<slug:slug>", study.slug), rule, visitors)]
        else:
            faults.append(f"{route}: not listed")
    assert not faults, "\n".join(faults)


def walk(route, rule, visitors):
    kind, reader, writer = rule

    def ask(who, method):
        rows = visitors[who].rows
        url = re.sub(r"<\w+:(\w+)>", lambda part: str(rows[kind if part[1] == "pk" else part[1]]), route)
        return status(visitors[who].client, method, f"/{url}")

    served = [method for method in METHODS if ask(A, method) != 405]
    # A page that only shows things takes any method, and treats it as GET.
    for method in served[:2] if served == METHODS else served:
        lowest = reader if method == "GET" else writer
        for who in visitors:
            got = ask(who, method)
            if who == "anonymous":
                is_right = got == 401
            elif who == "outsider":
                is_right = got == 404
            elif who >= lowest:
                is_right = got < 500 and got not in (401, 403, 404)
            else:
                is_right = got in (403, 404) or (served == METHODS and who >= reader and got == 200)
            if not is_right:
                yield f"{method} as {who!r} gave {got}"
