"""Taking a withdrawn patient out of the study's jobs."""

from django.db.models import F, Q
from django.db.models.deletion import Collector

from annotate.cases.models import Frame, Patient
from annotate.jobs.models import Job
from annotate.jobs.services import cancel

REMOVED = "Removed when a patient was withdrawn."


def interrupt(patient: Patient, rows: Collector) -> None:
    """Jobs about the patient's rows end. Other running jobs may have read the patient, so they start again."""
    jobs = patient.study.jobs.all()
    ids = {model: {row.pk for row in some} for model, some in rows.data.items()}
    # An argument that names a row is called after its model, and SAM's `key` begins with a frame.
    about = Q(arguments__key__0__in=ids.get(Frame, ()))
    for model, some in ids.items():
        if jobs.filter(arguments__has_key=(name := model._meta.model_name)).exists():
            about |= Q(**{f"arguments__{name}__in": some})
    for job in jobs.unfinished().filter(about):
        cancel(job)
    jobs.filter(about).update(arguments={}, key="", message="", result={})
    running = jobs.unfinished().filter(state=Job.State.RUNNING)
    running.update(state=Job.State.QUEUED, excused=F("excused") + 1, message="It will start again.")

    # Imports report on files by name, and often cannot say whose they were.
    telling = jobs.filter(Q(handler__startswith="annotate.imports.") | Q(message__icontains=patient.code))
    telling.filter(state=Job.State.FAILED).update(message=REMOVED)
    jobs.filter(handler__startswith="annotate.imports.").update(result={})
