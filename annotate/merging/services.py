"""Joining a patient who was entered under a mistyped code to the right one."""

from itertools import count
from typing import Any

from django.db import transaction
from django.db.models import Model, QuerySet

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Patient, Procedure, Specimen
from annotate.cases.signals import merging
from annotate.labs.models import LabResult
from annotate.papillae.models import Papilla
from annotate.runtime import locks
from mlcore.errors import Refusal

# From the split that models learn most from to the one that they never see.
_BY_EXPOSURE: list[str] = [Patient.Split.TRAIN, Patient.Split.VALIDATION, Patient.Split.TEST]
_CASE_DATA = {
    Procedure: ("side", "scope", "site", "age", "bmi"),
    Specimen: Specimen.CASE_DATA,
}


@transaction.atomic
def merge_patients(*, mistyped: Patient, into: Patient, user: User | None) -> Patient:
    """Move everything to `into`. Nothing is overwritten: what disagrees is kept side by side."""
    if mistyped == into or mistyped.study_id != into.study_id:
        raise Refusal("Choose another patient of the same study.")
    locks.until_commit("patients", into.study_id)
    locks.until_commit("pixels", into.study_id)
    both = Patient.objects.in_bulk([mistyped.pk, into.pk])
    if len(both) < 2:
        raise Refusal("One of these patients has already been merged.")
    mistyped, into = both[mistyped.pk], both[into.pk]
    split = _shared_split(mistyped, into)
    merging.send(Patient, mistyped=mistyped, into=into, split=split)
    for procedure in mistyped.procedures.all():
        _move_procedure(procedure, into)
    audit.record("merged away", mistyped, by=user, study_id=into.study_id)
    audit.record("merged into", into, by=user, study_id=into.study_id)
    mistyped.frames.update(patient=into)
    into.split, into.stratum = split, into.stratum or mistyped.stratum
    into.save()
    mistyped.delete()
    return into


def _shared_split(mistyped: Patient, into: Patient) -> str:
    """A patient whom a model may have learnt from, here or after an export, never crosses into a score."""
    traced = mistyped.frames.filter(tracings__isnull=False).exists()
    return min(mistyped.split, into.split, key=_BY_EXPOSURE.index) if traced else into.split


def _move_procedure(procedure: Procedure, into: Patient) -> None:
    twin = into.procedures.filter(name=procedure.name).first()
    specimens = list(procedure.specimens.all())
    pairs = [(specimen, twin and twin.specimens.filter(name=specimen.name).first()) for specimen in specimens]
    papillae = [
        (papilla, twin and twin.papillae.filter(side=papilla.side, pole=papilla.pole, number=papilla.number).first())
        for papilla in procedure.papillae.all()
    ]
    if not twin or _disagree(procedure, twin) or any(_disagree(*pair) for pair in [*pairs, *papillae] if pair[1]):
        procedure.patient, procedure.name = into, _free_name(procedure.name, into.procedures.all())
        procedure.save()
        return
    for specimen, other in pairs:
        if other:
            _absorb(specimen, other)
    for papilla, same in papillae:
        if same:
            same.grades = papilla.grades | same.grades
            if not same.recording_id:
                same.recording, same.marked_ms, same.proposals = papilla.recording, papilla.marked_ms, papilla.proposals
            _absorb(papilla, same)
    _absorb(procedure, twin)


def _disagree(one: Any, other: Any) -> bool:
    if isinstance(one, Papilla):
        return one.grades | other.grades != other.grades | one.grades
    if isinstance(one, Specimen) and LabResult.objects.current().filter(specimen__in=[one, other]).count() > 1:
        return True
    values = ({getattr(one, field), getattr(other, field)} - {None, ""} for field in _CASE_DATA[type(one)])
    return any(len(stated) > 1 for stated in values)


def _absorb(row: Model, into: Model) -> None:
    """Point whatever names `row` at `into`, which also takes the case data that it lacks."""
    for field in _CASE_DATA.get(type(row), ()):
        if getattr(into, field) in (None, ""):
            setattr(into, field, getattr(row, field))
    into.save()
    relations: list[Any] = [field for field in row._meta.get_fields(include_hidden=True) if field.one_to_many]
    for relation in relations:
        relation.related_model._base_manager.filter(**{relation.field.name: row}).update(**{relation.field.name: into})
    row.delete()


def _free_name(name: str, others: QuerySet[Procedure]) -> str:
    taken = set(others.values_list("name", flat=True))
    numbered = (f"{name[:56]} ({number})".strip() for number in count(2))
    return next(candidate for candidate in numbered if candidate not in taken) if name in taken else name
