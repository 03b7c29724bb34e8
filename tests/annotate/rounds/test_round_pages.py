import io

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from PIL import Image

from annotate.cases.models import Frame, Recording
from annotate.rounds import services
from annotate.studies.models import Role
from tests import factories


@pytest.fixture
def busy(study, plant, retrain, run_jobs):
    """Each call adds a frame to trace and four disputed ones, among more that are right."""

    def grow():
        picked = plant(f"picked{study.frames.count()}")
        for number in range(4):
            factories.approved(plant(f"p{study.frames.count()}"), [])
            factories.approved(plant(f"q{number}"))
        retrain()
        services.check_all(study=study, by=None)
        run_jobs(queue="train")
        return picked

    return grow


def test_each_address_needs_its_role(client, study, tracer, reviewer, admin, busy):
    frame, slug, checks = busy(), study.slug, [check.pk for check in services.disputes(study)]
    users, outsider = (
        {Role.TRACER: tracer, Role.REVIEWER: reviewer, Role.ADMIN: admin},
        factories.member(factories.study()),
    )
    for method, name, arguments, role, status in [
        ("get", "round", [slug, 1], Role.REVIEWER, 200),
        ("get", "first-frames", [slug], Role.REVIEWER, 200),
        ("get", "disputes", [slug], Role.REVIEWER, 200),
        ("get", "api:rounds", [slug], Role.REVIEWER, 200),
        ("get", "api:round", [study.rounds.get().pk], Role.REVIEWER, 200),
        ("get", "api:uncertainty", [frame.pk], Role.REVIEWER, 200),
        ("get", "api:disputes", [slug], Role.REVIEWER, 200),
        ("post", "new-round", [slug], Role.ADMIN, 302),
        ("post", "check-labels", [slug], Role.ADMIN, 302),
        ("post", "api:rounds", [slug], Role.ADMIN, 202),
        ("post", "api:disputes", [slug], Role.ADMIN, 202),
        ("post", "uphold-dispute", [checks[0]], Role.REVIEWER, 302),
        ("post", "reopen-dispute", [checks[1]], Role.REVIEWER, 302),
        ("post", "api:uphold-dispute", [checks[2]], Role.REVIEWER, 204),
        ("post", "api:reopen-dispute", [checks[3]], Role.REVIEWER, 204),
    ]:
        ask, address = getattr(client, method), reverse(name, args=arguments)
        client.logout()
        anonymous = ask(address)
        assert anonymous.status_code in (401, 403) or "next=" in anonymous.url, name
        below = users[max(each for each in users if each < role)]
        for user, expected in [(outsider, 404), (below, 403), (users[role], status)]:
            client.force_login(user)
            assert ask(address).status_code == expected, name
    assert (services.disputes(study).count(), study.frames.filter(status="submitted").count()) == (0, 2)


def test_overlays_are_only_of_plain_released_picks(client, study, reviewer, plant, retrain):
    plain, blind, hidden, repainted = (plant(code) for code in ("plain", "blind", "hidden", "repainted"))
    scoring = plant("scoring", split="test")
    retrain()
    blind.assignments.update(blind=True, prefill=[])
    Recording.objects.filter(pk=hidden.recording_id).update(confirmed_at=None)
    Frame.objects.filter(pk=repainted.pk).update(pixel_hash="other")
    client.force_login(reviewer)
    for frame in (blind, hidden, repainted, scoring):
        assert client.get(reverse("api:uncertainty", args=[frame.pk])).status_code == 404
    picks = client.get(reverse("api:round", args=[study.rounds.get().pk])).json()["frames"]
    [overlay] = [pick["overlay"] for pick in picks if pick["overlay"]]
    page = client.get(study.rounds.get().get_absolute_url()).text
    assert (len(picks), page.count('class="uncertainty"'), ">hidden<" in page) == (4, 1, False)
    assert overlay == reverse("api:uncertainty", args=[plain.pk])
    opacity = np.asarray(Image.open(io.BytesIO(client.get(overlay).content)).convert("RGBA"))[..., 3]
    assert np.array_equal(opacity, 210 * np.tri(128))


def test_a_strategy_that_cannot_run_is_refused_at_once(client, study, admin, plant, retrain, run_jobs):
    client.force_login(admin)
    address = reverse("api:rounds", args=[study.slug])
    assert "Retrain first" in client.post(address).json()["detail"]
    plant("a")
    retrain()
    assert "needs a live classifier" in client.post(address, {"strategy": "composition"}).json()["detail"]
    assert "strategy" in client.post(address, {"strategy": "best"}).json()
    client.post(reverse("new-round", args=[study.slug]), {"strategy": "entropy"})
    run_jobs(queue="train")
    assert '<option value="entropy" selected>' in client.get(reverse("models", args=[study.slug])).text


def test_queries_do_not_grow_with_rows(client, study, admin, busy):
    client.force_login(admin)
    counts = []
    for _ in range(2):
        busy()
        last = study.rounds.last()
        addresses = [reverse(name, args=[study.slug]) for name in ("models", "disputes", "api:disputes", "api:rounds")]
        with CaptureQueriesContext(connection) as queries:
            for address in [*addresses, last.get_absolute_url(), reverse("api:round", args=[last.pk])]:
                assert client.get(address).status_code == 200
        counts.append(len(queries))
    assert counts[1] <= counts[0]
