"""Patients, their procedures and their specimens."""

import unicodedata
from collections import Counter
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Count, Q, Value
from django.db.models.functions import Lower

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Patient, Procedure, Recording, Specimen
from annotate.runtime import locks
from annotate.studies.models import Study
from mlcore.errors import Refusal

SHARES = {Patient.Split.TRAIN: 0.70, Patient.Split.VALIDATION: 0.15, Patient.Split.TEST: 0.15}
_LONGEST_NAME = 64
_WEIGHT_OF_THE_WHOLE_STUDY = 0.3


def find_patient(study: Study, code: str) -> Patient | None:
    return study.patients.alias(lower=Lower("code")).filter(lower=Lower(Value(tidy(code)))).first()


@transaction.atomic
def get_patient(*, study: Study, code: str, split: str = "", stratum: str = "") -> Patient:
    """Get or create. With no `split`, a new patient gets the one that is furthest short within `stratum`."""
    code = _checked_code(code)
    if split and split not in SHARES:
        raise Refusal(f"A split is train, validation or test, not “{split}”.")
    patient = find_patient(study, code)
    if patient is None:
        locks.until_commit("patients", study.pk)
        patient = find_patient(study, code) or Patient.objects.create(
            study=study, code=code, split=split or _balanced_split(study, stratum), stratum=stratum
        )
    if split and split != patient.split:
        raise Refusal(f"Patient {patient.code} is already in the {patient.split} split, and a split never changes.")
    return patient


@transaction.atomic
def rename_patient(*, patient: Patient, code: str, user: User | None) -> None:
    locks.until_commit("patients", patient.study_id)
    code = _checked_code(code)
    if find_patient(patient.study, code) not in (None, patient):
        raise Refusal(f"There is already a patient {code}. If they are the same person, merge them.")
    patient.code = code
    patient.save(update_fields=["code"])
    audit.record("renamed", patient, by=user, study_id=patient.study_id)


def get_procedure(*, patient: Patient, name: str = "") -> Procedure:
    return patient.procedures.get_or_create(name=tidy(name))[0]


def get_specimen(*, procedure: Procedure, name: str = "") -> Specimen:
    return procedure.specimens.get_or_create(name=tidy(name))[0]


def save_details(*, row: Procedure | Specimen, user: User | None, **details: Any) -> None:
    """Create or change a procedure or a specimen from validated values."""
    for field, value in details.items():
        setattr(row, field, value)
    row.name = tidy(row.name)
    patient = row.patient if isinstance(row, Procedure) else row.procedure.patient
    try:
        with transaction.atomic():
            row.save()
            audit.record("changed", row, by=user, study_id=patient.study_id)
    except IntegrityError as error:
        raise Refusal(f"Another {row._meta.verbose_name} has that name. Give this one its own.") from error


@transaction.atomic
def link_specimen(*, recording: Recording, specimen: Specimen | None, user: User | None) -> None:
    if specimen and specimen.procedure_id != recording.procedure_id:
        raise Refusal("The specimen is from another procedure than the recording.")
    recording.specimen = specimen
    recording.save(update_fields=["specimen"])
    audit.record("linked", recording, by=user, study_id=recording.study_id)


def tidy(name: str) -> str:
    """Without the differences that nobody can see, which would make two patients of one."""
    spaced = " ".join(unicodedata.normalize("NFKC", name).split())
    name = "".join(character for character in spaced if character.isprintable()).strip()
    if len(name) > _LONGEST_NAME:
        raise Refusal(f"A code or name may have at most {_LONGEST_NAME} characters.")
    return name


def _checked_code(code: str) -> str:
    if not (code := tidy(code)):
        raise Refusal("A patient needs a study code.")
    return code


def _balanced_split(study: Study, stratum: str) -> str:
    counts = study.patients.values_list("split").annotate(Count("pk"), alike=Count("pk", filter=Q(stratum=stratum)))
    everyone, alike = Counter[str](), Counter[str]()
    for split, count, count_alike in counts:
        everyone[split], alike[split] = count, count_alike
    if not alike[Patient.Split.TRAIN]:
        return Patient.Split.TRAIN

    def shortfall(split: Patient.Split, among: Counter[str]) -> float:
        return SHARES[split] * (among.total() + 1) - among[split]

    return max(SHARES, key=lambda s: shortfall(s, alike) + _WEIGHT_OF_THE_WHOLE_STUDY * shortfall(s, everyone))
