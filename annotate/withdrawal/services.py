"""Withdrawing a patient: one transaction removes the rows and lists the files, and a job deletes those."""

import time
from dataclasses import dataclass

from django.db import IntegrityError, OperationalError, connection, transaction
from django.db.models import QuerySet
from django.db.models.deletion import Collector
from psycopg.errors import DeadlockDetected, LockNotAvailable

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Patient, Recording, Specimen
from annotate.cases.services.patients import find_patient
from annotate.exports import services as exports
from annotate.imports.models import Import
from annotate.jobs.models import Job
from annotate.labs.models import LabResult
from annotate.runtime import locks
from annotate.studies.models import Study
from annotate.tracing.models import Revision
from annotate.withdrawal import files, imports, jobs, learnt
from mlcore.errors import Refusal

SECONDS_OF_TRYING = 10.0
_MILLISECONDS_FOR_A_LOCK = 300
"""Well under PostgreSQL's second before it looks for a deadlock, so that the withdrawal gives way, not a tracer."""


@dataclass(frozen=True)
class Holdings:
    """What a withdrawal removes, and the names of the models that it marks."""

    recordings: int
    frames: int
    revisions: int
    lab_results: int
    exports: int
    uploads: int
    models: list[str]


def holdings(patient: Patient) -> Holdings:
    return Holdings(
        recordings=Recording.objects.filter(procedure__patient=patient).count(),
        frames=patient.frames.count(),
        revisions=Revision.objects.filter(tracing__frame__patient=patient).count(),
        lab_results=LabResult.objects.filter(specimen__procedure__patient=patient).count(),
        exports=patient.study.exports.count(),
        uploads=imports.doubtful_uploads(patient).count(),
        models=[str(version) for version in learnt.models_that_saw(patient).order_by("pk")],
    )


def withdraw(*, patient: Patient, confirmation: str, by: User | None) -> tuple[Holdings, Job]:
    """`confirmation` is the patient's code. Nobody can reach their data once this returns."""
    if find_patient(patient.study, confirmation) != patient:
        raise Refusal("That is not this patient's code, so nothing was removed.")
    deadline = time.monotonic() + SECONDS_OF_TRYING
    while True:
        try:
            return _remove(patient.study, patient.pk, by)
        except (IntegrityError, OperationalError) as error:
            # An integrity error here is somebody's row that arrived meanwhile, which the next try removes too.
            if isinstance(error, OperationalError) and not isinstance(
                error.__cause__, LockNotAvailable | DeadlockDetected
            ):
                raise
            if time.monotonic() > deadline:
                raise Refusal(
                    "The study is busy, as it is while an import runs, so nothing was removed. Try again when that "
                    "has ended."
                ) from error
        time.sleep(0.2)


@transaction.atomic
def _remove(study: Study, patient_id: int, by: User | None) -> tuple[Holdings, Job]:
    patient = _hold_still(study, patient_id)
    held = holdings(patient)
    rows = Collector(using=connection.alias)
    rows.collect([patient])
    doomed = files.named_by(rows) | files.under(exports.folder(study.pk))
    jobs.interrupt(patient, rows)
    exports.remove(study.exports.all())
    doomed |= imports.forget(patient) | learnt.forget(patient)
    audit.record("withdrew", patient, by=by, study_id=study.pk)
    rows.delete()
    return held, files.delete_later(study, doomed, by)


def _hold_still(study: Study, patient_id: int) -> Patient:
    """Wait for the work that is in hand. No job, model, recording or edit of the patient can be added afterwards."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT set_config('lock_timeout', %s, true)", [str(_MILLISECONDS_FOR_A_LOCK)])
    # An import that is under way could bring the patient back with its next file.
    for batch in Import.objects.filter(batch__study=study, summary__isnull=True).values_list("pk", flat=True):
        locks.until_commit("import", batch)
    locks.until_commit("patients", study.pk)
    locks.until_commit("pixels", study.pk)
    _lock(Job.objects.unfinished().filter(study=study))
    _lock(Study.objects.filter(pk=study.pk))
    if not (patient := Patient.objects.select_for_update().filter(pk=patient_id).first()):
        raise Refusal("This patient has just been merged or withdrawn.")
    _lock(Specimen.objects.filter(procedure__patient=patient))
    _lock(Recording.objects.filter(procedure__patient=patient))
    _lock(patient.frames.all())
    return patient


def _lock(rows: QuerySet) -> None:
    list(rows.select_for_update(of=["self"]).order_by("pk").values_list("pk"))
