import io
import json
import zipfile
from contextlib import suppress
from datetime import timedelta

import av
import numpy as np
import pytest
from django.apps import apps
from django.core.files.storage import FileSystemStorage, default_storage
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.models import CASCADE, FileField
from django.utils import timezone

from annotate.accounts.models import AuditEvent
from annotate.cases.models import Patient
from annotate.clicks import answering
from annotate.imports.models import Import
from annotate.jobs.models import Job
from annotate.learning import packages
from annotate.operations import backups, checks
from annotate.sam import cache
from annotate.withdrawal import files, memory
from annotate.withdrawal.models import Withdrawal
from annotate.withdrawal.services import withdraw
from mlcore.sam.embedding import Embedding
from tests import factories
from tests.annotate.withdrawal.conftest import CODE, MAGENTA

# A model that does not go with its patient by cascade must be listed here, with its file fields.
ABOUT_NOBODY = """
    accounts.User accounts.Invitation accounts.AuditEvent jobs.Worker cases.Batch cases.Recorder
    studies.Study studies.Membership studies.Label studies.Attribute studies.Protocol
    studies.Example studies.Example.picture sam.DecoderGraph sam.DecoderGraph.file
    learning.Snapshot learning.TrainingPolicy learning.Round tallies.Tally
"""
DEALT_WITH = """
    jobs.Job exports.Export exports.Export.archive withdrawal.Withdrawal
    imports.Import imports.Upload imports.Outcome imports.AnnotationSet imports.LeftOut
    learning.ModelVersion learning.ModelVersion.weights learning.ModelVersion.package learning.TrainingRun
"""


def goes_with_its_patient(model, seen=()):
    keys = [field for field in model._meta.concrete_fields if field.is_relation and not field.null]
    owners = {key.related_model for key in keys if key.remote_field.on_delete is CASCADE} - {*seen}
    return model is Patient or any(goes_with_its_patient(owner, [*seen, model]) for owner in owners)


def test_every_model_and_file_field_is_accounted_for():
    ours = [model for model in apps.get_models() if model.__module__.startswith("annotate.")]
    staying = [model for model in ours if not goes_with_its_patient(model)]
    fields = [str(field) for model in staying for field in model._meta.fields if isinstance(field, FileField)]
    assert {*(model._meta.label for model in staying), *fields} == {*ABOUT_NOBODY.split(), *DEALT_WITH.split()}


def in_tables(words):
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT to_jsonb(whole)::text FROM "{table}" AS whole')
            text = "".join(row[0] for row in cursor).lower()
            found |= {(table, word) for word in words if json.dumps(word)[1:-1].lower() in text}
    return found


def shows(name, content, words):
    if zipfile.is_zipfile(io.BytesIO(content)):
        archive = zipfile.ZipFile(io.BytesIO(content))
        return any(shows(inner, archive.read(inner), words) for inner in archive.namelist())
    with suppress(av.FFmpegError, IndexError), av.open(io.BytesIO(content)) as media:
        pixels = next(media.decode(video=0)).to_ndarray(format="rgb24")
        if (np.abs(pixels.astype(int) - MAGENTA).max(axis=2) < 40).any():
            return True
    return any(word in name or word.encode() in content for word in words)


def stored(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def in_files(planted):
    return {name for name, content in stored(planted.folder).items() if shows(name, content, planted.words)}


@pytest.mark.parametrize("planted", ["train", "test"], indirect=True)
def test_nothing_of_the_patient_is_left_and_the_others_lose_nothing(planted, study, admin, client, run_jobs):
    patient, words = planted.patient, planted.words
    before = in_tables(words)
    assert {word for _, word in before} == words
    assert {table for table, _ in before} >= {"jobs_job", "imports_import", "imports_outcome", "imports_leftout"}
    assert ("learning_modelversion", "Zebedee") in before or patient.split == "train"
    folders = {name.partition("/")[0] for name in in_files(planted)}
    assert folders == {"recordings", "uploads", "exports", "checkpoints", "embeddings", "models"}
    others = study.tracings.ground_truth().exclude(frame__patient=patient)
    kept = {tracing.pk: tracing.frame.pixels().tobytes() for tracing in others}

    client.force_login(admin)
    page = f"/studies/{study.slug}/patients/{patient.pk}/withdrawal/"
    assert client.get(page).context["held"].uploads == 2
    assert "nothing was removed" in client.post(page, {"confirmation": "p0"}).text
    assert "The patient is withdrawn" in client.post(page, {"confirmation": CODE.lower()}, follow=True).text
    connection.check_constraints()
    run_jobs(handler=files.DELETE.handler)

    assert in_tables(words) == set()
    assert in_files(planted) == set()
    embeddings = set(map(str, study.frames.values_list("cached_embeddings__file", flat=True))) - {"None"}
    assert stored(planted.folder).keys() == backups.named_by_rows() | embeddings
    assert len(embeddings) == 1
    assert {tracing.pk: tracing.frame.pixels().tobytes() for tracing in study.tracings.ground_truth()} == kept
    assert planted.waiting.uploads.get().parts
    assert Import.objects.filter(title="theirs.png", patient="p1").exists()
    assert AuditEvent.objects.get(action="withdrew", actor=admin).subject_id == str(patient.pk)
    assert Job.objects.get(pk=planted.killed.pk).state == "queued"

    trained = patient.split == "train"
    for version in study.models.all():
        assert ("since been withdrawn" in client.get(version.get_absolute_url()).text) == trained
        assert ("since been withdrawn" in packages.card(version)) == trained
        assert bool(version.scores["test"]) == (trained or version.task == "segmentation")
    pages = [f"/studies/{study.slug}/{tab}" for tab in ("", "models/", "jobs/", "imports/", "specimens/", "labs/")]
    pages += [owner.get_absolute_url() for owner in Import.objects.all()]
    assert {client.get(url).status_code for url in pages} == {200}
    run_jobs(pk=planted.killed.pk)
    assert study.models.first().withdrawn_patients == 0


def test_a_failure_before_the_commit_changes_nothing_and_one_after_it_is_made_good(study, run_jobs, monkeypatch):
    def fail(*_):
        raise OSError

    frame = factories.approved(factories.frame(study)).frame
    with monkeypatch.context() as broken, pytest.raises(OSError):
        broken.setattr(files, "delete_later", fail)
        withdraw(patient=frame.patient, confirmation="p1", by=None)
    assert study.tracings.get().frame.pixels().any()

    withdraw(patient=frame.patient, confirmation="p1", by=None)
    with monkeypatch.context() as broken:
        broken.setattr(FileSystemStorage, "delete", fail)
        broken.setattr(default_storage, "delete", fail)
        run_jobs(may_fail=True)
    assert default_storage.exists(frame.picture.name)
    assert not checks.outcome(checks.withdrawals)["ok"]
    Withdrawal.objects.update(asked_at=timezone.now() - files.ASK_AGAIN_AFTER - timedelta(minutes=1))
    memory.look(None)
    run_jobs()
    assert not default_storage.exists(frame.picture.name)
    assert list(study.withdrawals.values_list("finished", "files")) == [(True, [])]


def test_a_file_that_is_imported_again_before_the_job_runs_is_kept(study, upload, run_jobs):
    content = {"a.png": factories.frame(factories.study()).picture.read()}
    run_jobs(pk=upload(content, patient="mistake").job_id)
    _, job = withdraw(patient=study.patients.get(), confirmation="mistake", by=None)
    run_jobs(pk=upload(content, patient="right").job_id)
    run_jobs(pk=job.pk)
    assert study.frames.get().pixels().any()


def test_a_process_lets_go_of_what_it_remembers(study):
    frame = factories.frame(study)
    cache.write(key := cache.key_of(frame, study.encoder), Embedding.blank(64))
    answering._embedding(key)
    seen = memory.look(memory.look(None))
    assert answering._embedding.cache_info().currsize
    withdraw(patient=frame.patient, confirmation="p1", by=None)
    memory.look(seen)
    assert not answering._embedding.cache_info().currsize


def test_the_api_and_the_command_ask_for_the_code(study, admin, client, capsys, monkeypatch):
    first, second = (factories.frame(study, patient=code) for code in ("p1", "p2"))
    client.force_login(admin)
    url = f"/api/patients/{first.patient_id}/withdrawal/"
    assert client.get(url).json()["frames"] == 1
    assert client.post(url, {"confirmation": "p2"}).status_code == 400
    assert client.post(url, {"confirmation": "p1"}).status_code == 202
    assert client.get(first.picture_url).status_code == 404

    monkeypatch.setattr("annotate.runtime.command.ProductCommand.needs_database", lambda *_: False)
    with pytest.raises(CommandError, match="--confirm"):
        call_command("withdraw", "p2", study=study.slug)
    assert "To be deleted: recordings 1, frames 1" in capsys.readouterr().out
    call_command("withdraw", "p2", study=study.slug, confirm="p2")
    assert not study.patients.exists()
    assert not default_storage.exists(second.picture.name)
