"""Taking a withdrawn patient out of the study's imports.

A file that failed, or has not been read yet, belongs to no patient. So whatever is not known to be another's goes.
"""

from uuid import uuid4

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotate.cases.models import Patient, Recording
from annotate.imports.annotations.models import LeftOut
from annotate.imports.models import Import, Outcome, Upload
from annotate.imports.uploads import give_up
from annotate.jobs.services import cancel
from annotate.withdrawal import files
from annotate.withdrawal.jobs import REMOVED

_NO_NAME = "(name removed)"


def doubtful_uploads(patient: Patient) -> QuerySet[Import]:
    """The imports with staged files, but for those that were declared for another patient."""
    staged = Import.objects.filter(Exists(Upload.objects.filter(owner=OuterRef("pk"))), batch__study=patient.study_id)
    return staged.filter(Q(patient="") | Q(patient__iexact=patient.code) | _holds(patient))


def forget(patient: Patient) -> set[str]:
    """Gives the files to delete."""
    imports = Import.objects.filter(batch__study=patient.study_id)
    for owner in list(doubtful_uploads(patient).select_related("job")):
        if owner.job:
            cancel(owner.job)
        if owner.summary is None:
            give_up(owner)
        else:
            owner.uploads.all().delete()
    going_on = set(Upload.objects.filter(owner__in=imports).values_list("owner", flat=True))

    outcomes = Outcome.objects.filter(owner=OuterRef("pk"))
    unclear = outcomes.filter(Q(recording=None) | Q(recording__procedure__patient=patient))
    others = patient.study.patients.exclude(pk=patient.pk)
    for owner in imports.exclude(pk__in=going_on).filter(~Exists(outcomes) | Exists(unclear) | _holds(patient)):
        owner.title, owner.fingerprint = f"Import {owner.pk}", owner.fingerprint and uuid4().hex
        if not others.filter(code__iexact=owner.patient).exists():
            owner.patient = owner.procedure = ""
        owner.save(update_fields=["title", "fingerprint", "patient", "procedure"])
    for owner in imports.filter(summary__annotations__has_key="left_out").only("summary"):
        assert owner.summary
        owner.summary["annotations"] |= {"left_out": [], "message": ""}
        owner.save(update_fields=["summary"])
    Outcome.objects.filter(owner__in=imports, recording=None).update(name=_NO_NAME, cause=REMOVED)
    LeftOut.objects.filter(annotations__study=patient.study_id, frame=None).update(file=_NO_NAME, cause=REMOVED)

    spent = patient.study.batches.exclude(pk__in=going_on)
    return files.under_each("uploads", spent.values_list("pk", flat=True))


def _holds(patient: Patient) -> Exists:
    return Exists(Recording.objects.filter(batch=OuterRef("pk"), procedure__patient=patient))
