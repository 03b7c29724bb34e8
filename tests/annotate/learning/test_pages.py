import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from annotate.cases.models import Recording
from annotate.studies.models import Role
from tests import factories


@pytest.fixture
def version(study, retrain):
    for number, split in enumerate(["train", "test", "test", "test"]):
        factories.approved(factories.frame(study, patient=f"p{number}", split=split))
    factories.frame(study, patient="<b>p9")
    return retrain()


def test_every_address_checks_the_role(study, version, client):
    slug, pk = study.slug, version.pk
    addresses = [
        ("get", "models", [slug], Role.REVIEWER, 200),
        ("get", "model", [slug, pk], Role.REVIEWER, 200),
        ("get", "round", [slug, 1], Role.REVIEWER, 200),
        ("post", "retrain", [slug], Role.ADMIN, 302),
        ("post", "new-round", [slug], Role.ADMIN, 302),
        ("post", "make-live", [slug, pk], Role.ADMIN, 302),
        ("get", "api:models", [slug], Role.REVIEWER, 200),
        ("get", "api:model", [pk], Role.REVIEWER, 200),
        ("get", "api:snapshot", [version.snapshot_id], Role.REVIEWER, 200),
        ("get", "api:rounds", [slug], Role.REVIEWER, 200),
        ("get", "api:round", [study.rounds.get().pk], Role.REVIEWER, 200),
        ("post", "api:retrain", [slug], Role.ADMIN, 202),
        ("post", "api:rounds", [slug], Role.ADMIN, 202),
        ("post", "api:make-live", [pk], Role.ADMIN, 204),
    ]
    people = {role: factories.member(study, role) for role in Role}
    other = factories.study()
    outsider = factories.member(other, Role.ADMIN)
    for method, name, arguments, role, allowed in addresses:
        send, address = getattr(client, method), reverse(name, args=arguments)
        client.logout()
        anonymous = send(address)
        assert anonymous.status_code == 401 or anonymous.url.startswith(reverse("login")), name
        for user, status in ((outsider, 404), (people[role - 1], 403), (people[role], allowed)):
            client.force_login(user)
            assert send(address).status_code == status, name
    client.force_login(outsider)
    assert client.get(reverse("model", args=[other.slug, pk])).status_code == 404
    assert client.post(reverse("make-live", args=[other.slug, pk])).status_code == 404


def test_pages_show_scores_and_reasons(study, version, reviewer, client):
    client.force_login(reviewer)
    assert "Stone Dice on 3 test patients" in client.get(reverse("models", args=[study.slug])).text
    page = client.get(version.get_absolute_url()).text
    assert "1.000 to 1.000" in page
    assert "Baseline" in page
    assert "Unscored. A score needs 3 validation patients" in page
    page = client.get(study.rounds.get().get_absolute_url()).text
    assert "Least sure of the stone" in page
    assert "&lt;b&gt;p9" in page
    Recording.objects.update(confirmed_at=None)
    assert "p9" not in client.get(study.rounds.get().get_absolute_url()).text


def test_the_api_retrains_and_goes_back(study, version, admin, client, run_jobs):
    client.force_login(admin)
    address = reverse("api:retrain", args=[study.slug])
    assert client.post(address, {"recipe": "nothing"}).status_code == 400
    job = client.post(address).json()["id"]
    assert "Waiting for a worker" in client.get(reverse("models", args=[study.slug])).text
    run_jobs(queue="train")
    [new] = client.get(reverse("api:job", args=[job])).json()["result"]["models"]
    client.post(reverse("api:make-live", args=[new]))
    [live] = client.get(reverse("api:models", args=[study.slug]), {"live": True}).json()["results"]
    assert (live["id"], live["scored"], live["scores"]["test"]["stone"]["dice"]["patients"]) == (new, True, 3)


def test_an_empty_study_says_what_is_missing(study, admin, client):
    client.force_login(admin)
    assert "Trace and approve some frames" in client.get(reverse("models", args=[study.slug])).text
    assert "approved shape" in client.post(reverse("api:retrain", args=[study.slug])).json()["detail"]
    assert "Retrain first" in client.post(reverse("api:rounds", args=[study.slug])).json()["detail"]


def test_query_counts_do_not_grow(study, version, admin, client, retrain):
    def queries():
        last = study.rounds.last()
        addresses = [reverse(name, args=[study.slug]) for name in ("models", "api:models", "api:rounds")]
        with CaptureQueriesContext(connection) as captured:
            for address in [*addresses, last.get_absolute_url(), reverse("api:round", args=[last.pk])]:
                assert client.get(address).status_code == 200
        return len(captured)

    client.force_login(admin)
    queries()  # The first requests fill caches.
    before = queries()
    for patient in "abc":
        factories.frame(study, patient=patient)
        retrain()
    assert queries() == before
