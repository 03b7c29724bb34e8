"""An import that meets a file store in trouble waits for it, and keeps its upload."""

from io import BytesIO

import pytest
from botocore.exceptions import ClientError, ConnectTimeoutError, ReadTimeoutError
from django.core.files.storage import default_storage
from PIL import Image

from annotate.imports import services, uploads
from annotate.jobs.models import Job
from annotate.runtime import outages
from mlcore.synthetic import scene

EXPIRED = ClientError({"ResponseMetadata": {"HTTPStatusCode": 403}, "Error": {"Code": "ExpiredToken"}}, "PutObject")


@pytest.mark.parametrize(("step", "error"), [("open", ReadTimeoutError(endpoint_url="")), ("save", EXPIRED)])
def test_the_job_is_tried_again(study, admin, run_jobs, monkeypatch, step, error):
    Image.fromarray(scene(0, width=96, height=72).picture).save(png := BytesIO(), "PNG")
    owner = uploads.declare(study=study, by=admin, files=[{"name": "a.png", "size": png.tell(), "modified": 0}])
    uploads.receive(upload=owner.uploads.get(), body=BytesIO(png.getvalue()))
    job = services.start(owner=owner, by=admin, patient="p1").job

    def fail(*_):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(default_storage, step, fail)
        run_jobs(pk=job.pk)
    assert Job.objects.get(pk=job.pk).message.startswith(outages.STORE_AWAY)
    Job.objects.update(not_before=None)
    run_jobs(pk=job.pk)
    assert study.recordings.count() == 1


def test_a_file_store_that_times_out_is_an_outage_and_no_refusal_of_the_upload(study, admin, monkeypatch):
    def time_out(*_):
        raise ConnectTimeoutError(endpoint_url="store")

    owner = uploads.declare(study=study, by=admin, files=[{"name": "a.png", "size": 1, "modified": 0}])
    monkeypatch.setattr(uploads, "_store_part", time_out)
    with pytest.raises(ConnectTimeoutError):
        uploads.receive(upload=owner.uploads.get(), body=BytesIO(b"x"))
