import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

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
        ("post", "retrain", [slug], Role.ADMIN, 302),
        ("post", "make-live", [slug, pk], Role.ADMIN, 302),
        ("get", "api:models", [slug], Role.REVIEWER, 200),
        ("get", "api:model", [pk], Role.REVIEWER, 200),
        ("get", "api:snapshot", [version.snapshot_id], Role.REVIEWER, 200),
        ("post", "api:retrain", [slug], Role.ADMIN, 202),
        ("post", "api:make-live", [pk], Role.ADMIN, 204),
        ("get", "progress", [slug], Role.REVIEWER, 200),
        ("get", "runs", [slug], Role.ADMIN, 200),
        ("get", "new-run", [slug], Role.ADMIN, 200),
        ("post", "new-run", [slug], Role.ADMIN, 200),
        ("get", "run", [slug, version.run_id], Role.ADMIN, 200),
        ("post", "convert", [slug, pk], Role.ADMIN, 302),
        ("get", "api:progress", [slug], Role.REVIEWER, 200),
        ("get", "api:model-validation", [pk], Role.REVIEWER, 200),
        ("get", "api:model-card", [pk], Role.REVIEWER, 200),
        ("post", "api:model-onnx", [pk], Role.ADMIN, 202),
        ("get", "api:model-onnx", [pk], Role.ADMIN, 400),
        ("get", "api:runs", [slug], Role.ADMIN, 200),
        ("get", "api:run", [version.run_id], Role.ADMIN, 200),
        ("get", "api:training-policy", [slug], Role.ADMIN, 200),
        ("put", "api:training-policy", [slug], Role.ADMIN, 400),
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
    assert client.post(reverse("convert", args=[other.slug, pk])).status_code == 404
    assert client.get(reverse("run", args=[other.slug, version.run_id])).status_code == 404


def test_pages_show_scores(study, version, reviewer, client):
    client.force_login(reviewer)
    assert "Stone Dice on 3 test patients" in client.get(reverse("models", args=[study.slug])).text
    page = client.get(version.get_absolute_url()).text
    assert "1.000 to 1.000" in page
    assert "Baseline" in page
    assert "Unscored. A score needs 3 validation patients" in page


def test_the_page_says_that_an_unscored_model_is_replaced_unchecked(study, reviewer, client, retrain):
    factories.approved(factories.frame(study))
    retrain()
    assert "went live unchecked" in retrain().verdict
    client.force_login(reviewer)
    assert "each new model replaces it unchecked" in client.get(reverse("models", args=[study.slug])).text


def test_the_api_retrains_and_goes_back(study, version, admin, client, run_jobs):
    client.force_login(admin)
    address = reverse("api:retrain", args=[study.slug])
    assert client.post(address, {"recipe": "nothing"}).status_code == 400
    job = client.post(address).json()["id"]
    assert "Waiting for a worker" in client.get(reverse("models", args=[study.slug])).text
    run_jobs(pk=job)
    [new] = client.get(reverse("api:job", args=[job])).json()["result"]["models"]
    client.post(reverse("api:make-live", args=[new]))
    [live] = client.get(reverse("api:models", args=[study.slug]), {"live": True}).json()["results"]
    assert (live["id"], live["scored"], live["scores"]["test"]["stone"]["dice"]["patients"]) == (new, True, 3)


def test_an_empty_study_says_what_is_missing(study, admin, client):
    client.force_login(admin)
    assert "Trace and approve some frames" in client.get(reverse("models", args=[study.slug])).text
    assert "approved shape" in client.post(reverse("api:retrain", args=[study.slug])).json()["detail"]
    assert "No scored model yet" in client.get(reverse("progress", args=[study.slug])).text


def test_query_counts_do_not_grow(study, version, admin, client, retrain):
    def queries():
        names = ("models", "runs", "progress", "api:models", "api:runs", "api:progress")
        with CaptureQueriesContext(connection) as captured:
            for address in [reverse(name, args=[study.slug]) for name in names]:
                assert client.get(address).status_code == 200
        return len(captured)

    client.force_login(admin)
    queries()  # The first requests fill caches.
    before = queries()
    for patient in "abc":
        factories.frame(study, patient=patient)
        retrain()
    assert queries() == before
