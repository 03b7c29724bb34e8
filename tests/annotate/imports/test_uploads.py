import io
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.core.files.storage import default_storage
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from PIL import Image

from annotate.imports import pipeline, uploads
from annotate.imports.models import Import, Upload
from mlcore.errors import Refusal
from mlcore.synthetic import scene
from tests import factories

JSON = "application/json"


def png(seed=0):
    file = io.BytesIO()
    Image.fromarray(scene(seed, width=96, height=72).picture).save(file, "PNG")
    return file.getvalue()


@pytest.fixture
def api(client, study, admin, run_jobs, settings):
    """The upload's steps. The storage has no local paths, as on a worker that shares no folder with the web."""
    settings.STORAGES = {**settings.STORAGES, "default": {"BACKEND": "django.core.files.storage.InMemoryStorage"}}
    client.force_login(admin)

    class Api:
        def declare(self, files, **choices):
            listed = [{"name": name, "size": len(content)} for name, content in files.items()]
            return client.post(f"/api/studies/{study.slug}/imports/", {"files": listed, **choices}, JSON)

        def send(self, url, content, offset=0, kind="application/offset+octet-stream", version="1.0.0"):
            return client.patch(url, content, kind, headers={"Tus-Resumable": version, "Upload-Offset": str(offset)})

        def upload(self, files, **choices):
            batch = self.declare(files, **choices).json()
            for slot in batch["uploads"]:
                assert self.send(slot["url"], files[slot["name"]]).status_code == 204
            return batch

        def finish(self, batch, **choices):
            assert client.post(f"{batch['url']}start/", choices, JSON).status_code == 202
            run_jobs(title="Import", may_fail=True)
            return client.get(batch["url"]).json()

    return Api()


def stored_parts(batch):
    folder = f"uploads/{batch['id']}"
    return default_storage.listdir(folder)[1] if default_storage.exists(folder) else []


def test_an_upload_resumes_to_the_same_bytes(api, client, study, monkeypatch):
    monkeypatch.setattr(uploads, "PART_BYTES", 1000)
    content = png()
    batch = api.declare({"day/a.png": content, "day/Thumbs.db": b"x"}, patient="p1").json()
    [slot] = batch["uploads"]
    assert api.send(slot["url"], content[:2500]).headers["Upload-Offset"] == "2500"
    assert "has not arrived" in client.post(f"{batch['url']}start/").json()["detail"]
    assert api.send(slot["url"], content).status_code == 409
    head = client.head(slot["url"]).headers
    assert (head["Upload-Offset"], head["Upload-Length"], head["Tus-Resumable"]) == ("2500", str(len(content)), "1.0.0")
    api.send(slot["url"], content[2500:], 2500)

    done = api.finish(batch)
    assert (done["state"], done["summary"]["added"], done["uploads"], stored_parts(batch)) == ("done", 1, [], [])
    assert study.recordings.get().original.read() == content
    [outcome] = client.get(f"{batch['url']}files/").json()["results"]
    assert (outcome["name"], outcome["state"], outcome["patient"]) == ("a.png", "added", "p1")


def test_a_client_without_patch_may_override_post(api, client):
    [slot] = api.declare({"a.png": b"1234"}).json()["uploads"]
    headers = {"Tus-Resumable": "1.0.0", "Upload-Offset": "0", "X-HTTP-Method-Override": "PATCH"}
    assert client.post(slot["url"], b"12", "application/offset+octet-stream", headers=headers)["Upload-Offset"] == "2"


def test_a_retried_upload_counts_what_its_first_attempt_brought_in(api, monkeypatch):
    batch = api.upload({"a.png": png(), "b.png": png(1)}, patient="p1")
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "_finish", Mock(side_effect=Refusal("Cut short.")))
        assert api.finish(batch)["state"] == "stopped"
    assert api.finish(batch)["summary"]["added"] == 2


def test_of_two_requests_for_one_offset_only_one_is_kept(api):
    batch = api.declare({"a.png": b"1234"}).json()
    first, second = Upload.objects.get(), Upload.objects.get()
    assert uploads.receive(upload=first, body=io.BytesIO(b"12"))
    assert not uploads.receive(upload=second, body=io.BytesIO(b"123"))
    assert (Upload.objects.get().received, len(stored_parts(batch))) == (2, 1)


@pytest.mark.parametrize(
    ("request_", "status"),
    [({"content": b"12345"}, 400), ({"kind": JSON}, 415), ({"version": "0.2"}, 412), ({"offset": "x"}, 409)],
)
def test_a_wrong_request_stores_nothing(api, request_, status):
    batch = api.declare({"a.png": b"1234"}).json()
    assert api.send(batch["uploads"][0]["url"], **{"content": b"12"} | request_).status_code == status
    assert (Upload.objects.get().received, stored_parts(batch)) == (0, [])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([{"name": "../a.png", "size": 1}], "not a path inside"),
        ([{"name": "a.mp4", "size": 10**12}], "larger than 100 GB"),
        ([{"name": "a", "size": 1}, {"name": "a/b", "size": 1}], "both a file and a folder"),
        ([{"name": "a.png", "size": 1}, {"name": "./a.png", "size": 2}], "Two files"),
        ([{"name": "a/" * 40 + "b", "size": 1}], "nested"),
        ([{"name": ".DS_Store", "size": 1}], "no files"),
    ],
)
def test_a_bad_list_is_refused_before_anything_is_sent(api, client, study, files, cause):
    response = client.post(f"/api/studies/{study.slug}/imports/", {"files": files}, JSON)
    assert response.status_code == 400 and cause in response.json()["detail"]
    assert not study.batches.exists()


def test_a_refused_import_goes_on_without_sending_again(api, client, study):
    batch = api.upload({"a.png": png()})
    assert api.finish(batch)["state"] == "stopped"
    assert "Say whose these files are" in client.get(batch["page"]).text
    assert api.finish(batch, patient="p1")["summary"]["added"] == 1
    assert api.finish(batch, patient="p2")["patient"] == "p1"
    assert study.jobs.filter(title="Import").count() == 2


def test_unfinished_files_can_be_left_out(api, client):
    batch = api.declare({"a.png": png(), "<b>.png": png(1)}, patient="p1").json()
    api.send(batch["uploads"][0]["url"], png())
    summary = api.finish(batch, without_unfinished=True)["summary"]
    assert (summary["added"], summary["failed"]) == (1, 1)
    page = client.get(batch["page"]).text
    assert "&lt;b&gt;.png" in page and "The upload did not finish." in page and "Check the blanking" in page


def test_discarded_and_abandoned_uploads_leave_nothing(api, client, study, django_capture_on_commit_callbacks):
    discarded, abandoned, recent = (api.upload({"a.png": b"x"}) for _ in range(3))
    study.batches.filter(pk=abandoned["id"]).update(created_at=timezone.now() - timedelta(days=15))
    with django_capture_on_commit_callbacks(execute=True):
        assert client.delete(discarded["url"]).status_code == 204
        uploads.discard_abandoned()
    assert list(study.batches.values_list("pk", flat=True)) == [recent["id"]]
    assert [len(stored_parts(batch)) for batch in (discarded, abandoned, recent)] == [0, 0, 1]


def test_only_the_studys_admins_reach_imports(api, client, study, reviewer):
    batch = api.declare({"a.png": b"x"}).json()
    url, slot, listing = batch["url"], batch["uploads"][0]["url"], f"/studies/{study.slug}/imports/"
    calls = [
        *(("get", path) for path in (listing, batch["page"], f"/api{listing}", url, f"{url}files/")),
        *(("post", path) for path in (f"/api{listing}", f"{url}start/", f"/imports/{batch['id']}/discard/")),
        *(("head", slot), ("patch", slot), ("delete", url)),
    ]
    for user, refusals in [(None, {302, 401}), (reviewer, {403}), (factories.member(factories.study()), {404})]:
        client.force_login(user) if user else client.logout()
        assert {getattr(client, method)(path).status_code for method, path in calls} == refusals
    assert Import.objects.get().state == "uploading"


def test_queries_do_not_grow_with_files_or_imports(api, client, study):
    counts = []
    api.declare({"warm-up": b"x"})
    for size in (1, 3):
        with CaptureQueriesContext(connection) as declaring:
            api.declare(dict.fromkeys("abc"[:size], b"x"))
        declared = len(declaring)
        batch = api.upload({f"{number}.png": png(10 * size + number) for number in range(size)}, patient="p1")
        api.finish(batch)
        listing = f"/studies/{study.slug}/imports/"
        paths, loaded = (listing, f"/api{listing}", batch["page"], f"{batch['url']}files/"), []
        for path in paths:
            with CaptureQueriesContext(connection) as queries:
                assert client.get(path).status_code == 200
            loaded.append(len(queries))
        counts.append([declared, *loaded])
    assert counts[0] == counts[1]
