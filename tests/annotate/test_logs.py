import logging
import warnings

import pytest
from django.db import transaction
from django.test import Client
from django.utils.module_loading import import_string

from annotate.accounts import services
from annotate.cases.models import Patient
from annotate.jobs.services import JobKind, enqueue
from annotate.studies.models import Role
from mlcore.media.opening import open_media
from tests.mlcore.media.test_dicom import dicom, numbered


@pytest.fixture
def log(caplog, settings):
    """Gives what was logged, first as it would be by default and then as the settings write it."""
    formatter = import_string(settings.LOGGING["formatters"][settings.LOGGING["handlers"]["stderr"]["formatter"]]["()"])
    yield lambda: (caplog.text, "\n".join(map(formatter().format, caplog.records)))
    logging.captureWarnings(False)


def clash(run):
    with transaction.atomic():
        for _ in range(2):
            Patient.objects.create(study=run.job.study, code=run.job.arguments["code"], split="train")


def test_a_failed_job_logs_where_and_what_but_no_code(study, run_jobs, log):
    enqueue(JobKind("Clash", f"{__name__}.clash", "media"), study=study, code="zebedee")
    run_jobs(may_fail=True)
    plain, ours = log()
    assert "zebedee" in plain and "zebedee" not in ours
    assert "UniqueViolation" in ours and "in clash" in ours


def test_a_failed_request_logs_neither_its_address_nor_a_file_name(study, log, monkeypatch, tmp_path):
    link, path = services.invite(study=study, role=Role.TRACER, by=None), tmp_path / "zebedee.mp4"
    monkeypatch.setattr(services, "find_invitation", lambda _: path.read_bytes())
    assert Client(raise_request_exception=False).get(link).status_code == 500
    plain, ours = log()
    assert all(secret in plain and secret not in ours for secret in (link, path.name))
    assert "500 at join/<slug:token>/" in ours and "No such file" in ours


def test_a_library_cannot_quote_a_tag(caplog, log):
    with warnings.catch_warnings(action="ignore"):
        file = dicom(numbered(1), SpecificCharacterSet="ISO_IR 100")
        file.getbuffer()[(at := file.getvalue().index(b"ISO_IR 100")) : at + 10] = b"ZEBEDEE^JO"
        with open_media(file):
            pass
    logging.getLogger("py.warnings").warning(warnings.formatwarning("ZEBEDEE", UserWarning, "values.py", 7))
    plain, ours = log()
    assert "ZEBEDEE^JO" in plain and "ZEBEDEE" not in ours
    assert "values.py:7: UserWarning" in ours
