"""Withdrawing while others are at work, each on a connection of their own."""

import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.storage import default_storage
from django.db import connection
from django.test import Client

from annotate.accounts.models import BACKED_UP, AuditEvent
from annotate.exports import services as exports
from annotate.imports.models import Import
from annotate.jobs import running
from annotate.jobs.models import Job
from annotate.operations import backups
from annotate.runtime import locks
from annotate.studies.models import Role
from annotate.tracing.models import Revision
from annotate.tracing.services import queue
from annotate.withdrawal import files, services
from mlcore.errors import Refusal
from tests import factories


@pytest.fixture
def study(committed):
    return factories.study()


def elsewhere(work):
    def closing():
        try:
            return work()
        finally:
            connection.close()

    return ThreadPoolExecutor(1).submit(closing)


def withdraw(frame):
    running.see_through(services.withdraw(patient=frame.patient, confirmation="p1", by=None)[1], lambda *_: None)


def test_a_tracer_of_the_patient_is_turned_away_and_another_loses_nothing(study):
    frames = [factories.frame(study, patient=code) for code in ("p1", "p2")]
    started, done = threading.Barrier(3), threading.Event()

    def trace(frame):
        client, tracer, answers, base = Client(), factories.member(study), [], None
        client.force_login(tracer)
        url = f"/api/tracings/{queue.open_frame(frame=frame, tracer=tracer).pk}/revisions/"
        shapes, is_last = [factories.shape(frame)], False
        while not is_last:
            is_last = done.is_set()
            answer = client.post(url, {"base": base, "shapes": shapes}, "application/json")
            base = answer.json().get("id")
            answers.append(answer.status_code)
            if len(answers) == 1:
                started.wait(30)
        return answers

    tracers = [elsewhere(lambda frame=frame: trace(frame)) for frame in frames]
    started.wait(30)
    try:
        withdraw(frames[0])
    finally:
        done.set()
    theirs, others = (tracer.result() for tracer in tracers)
    # The save that was under way gets 404, and later ones 410.
    assert theirs == sorted(theirs) and set(theirs) - {404} == {201, 410}
    assert others == [201] * Revision.objects.filter(tracing__study=study).count()


def test_an_export_that_has_read_the_patient_is_never_stored(study, monkeypatch):
    frame = factories.approved(factories.frame(study)).frame
    factories.approved(factories.frame(study, patient="p2"))
    pack = exports._pack
    monkeypatch.setattr(exports, "_pack", lambda *given: (pack(*given), elsewhere(lambda: withdraw(frame)).result()))
    monkeypatch.setattr("annotate.jobs.broker.wake", lambda _: None)
    user = factories.member(study, Role.ADMIN)
    job = exports.start_export(study=study, format="masks", source_names=False, user=user).job
    running.work_through(Job.objects.filter(pk=job.pk))
    assert Job.objects.get(pk=job.pk).state == "cancelled"
    assert not files.under(exports.folder(study.pk))


def test_it_is_refused_while_an_import_could_bring_the_patient_back(study, monkeypatch):
    monkeypatch.setattr(services, "SECONDS_OF_TRYING", 0)
    frame = factories.frame(study)
    owner = Import.objects.create(batch=study.batches.create(), title="more")
    with locks.meanwhile("import", owner.pk), pytest.raises(Refusal, match="busy"):
        elsewhere(lambda: withdraw(frame)).result()
    assert study.frames.exists()


def test_a_backup_takes_in_new_work_and_leaves_out_whoever_is_withdrawn_meanwhile(study, tmp_path):
    gone, added = factories.frame(study), []
    # A patient who stays, so that files are still being copied after the withdrawal.
    factories.frame(study, gone.pixels()[:8, :8], patient="p3")
    events = [lambda: withdraw(gone), lambda: added.append(factories.frame(study, patient="p2"))]
    size = default_storage.size(gone.picture.name)

    def tick(copied):
        # The withdrawal comes just after the patient's picture has gone into the archive.
        if events and (copied == size or len(events) == 1):
            elsewhere(events.pop(0)).result()

    backups.write(tmp_path / "backup.zip", tick)
    assert AuditEvent.objects.filter(study=study, action=BACKED_UP).count() == 1
    names = zipfile.ZipFile(tmp_path / "backup.zip").namelist()
    assert f"files/{added[0].picture.name}" in names
    assert not {f"files/{gone.picture.name}", f"files/{gone.recording.original.name}"} & set(names)
