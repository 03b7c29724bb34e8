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


def test_a_model_is_not_found_under_another_study(version, client):
    other, pk = factories.study(), version.pk
    client.force_login(factories.member(other, Role.ADMIN))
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


def test_a_runs_page_shows_no_test_score_to_choose_settings_by(study, version, admin, client, retrain):
    for patient in "abc":
        factories.approved(factories.frame(study, patient=patient, split="validation"))
    client.force_login(admin)
    pages = [client.get(each.run.get_absolute_url()).text for each in (version, retrain())]
    assert [("test patients" in page, "Dice on 3 validation" in page) for page in pages] == [(0, 0), (0, 1)]


def test_with_nothing_to_compare_on_only_an_admin_replaces_the_live_model(study, admin, client, retrain):
    factories.approved(factories.frame(study))
    first, second = retrain(), retrain()
    assert list(study.models.filter(live=True)) == [first]
    client.force_login(admin)
    assert "have nothing yet on which to compare" in client.get(reverse("models", args=[study.slug])).text
    client.post(reverse("make-live", args=[study.slug, second.pk]))
    assert list(study.models.filter(live=True)) == [second]


def test_the_api_retrains_and_goes_back(study, version, admin, client, run_jobs):
    client.force_login(admin)
    address = reverse("api:retrain", args=[study.slug])
    assert client.post(address, {"recipe": "nothing"}).status_code == 400
    job = client.post(address).json()["id"]
    assert "Waiting its turn" in client.get(reverse("models", args=[study.slug])).text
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
