"""Recording, correcting and withdrawing results, and changing the rule that classes them."""

import datetime
from collections.abc import Sequence
from typing import TypeVar

from django.db import transaction
from django.utils import timezone

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Patient, Procedure, Specimen
from annotate.labs.blinding import disclose
from annotate.labs.classes import class_rule
from annotate.labs.models import Disclosure, LabResult
from annotate.studies.models import Study
from mlcore.errors import Refusal
from mlcore.labs.composition import Composition
from mlcore.labs.reports import parse_report
from mlcore.labs.rules import ClassRule

Named = TypeVar("Named", Procedure, Specimen)


@transaction.atomic
def record_result(
    *,
    specimen: Specimen,
    user: User | None,
    text: str = "",
    composition: Composition | None = None,
    lab: str = "",
    method: str = "",
    reported_on: datetime.date | None = None,
    imported: bool = False,
) -> LabResult:
    """The text is parsed unless a composition comes with it. The same result again adds nothing.

    An `imported` result is dropped if the specimen's history has it, so that an old file cannot undo a correction.
    """
    composition = composition or parse_report(text)
    patient = _locked_patient(specimen)
    disclose([specimen.pk], user, Disclosure.Reason.ENTERED)
    result = LabResult(specimen=specimen, parts=composition.parts, types=composition.types, entered_by=user)
    result.text, result.lab, result.method, result.reported_on = text, lab, method, reported_on
    history = list(specimen.lab_results.order_by("-pk"))
    current = next((old for old in history if not old.superseded_at), None)
    if imported and (known := known_version(result, history)):
        return current or known
    if current and current.composition == composition and not _differing(result, current, blank_counts=True):
        return current
    result.sheet_name = current.sheet_name if current else ""
    supersede([(current, result)])
    audit.record("corrected" if current else "created", result, by=user, study_id=patient.study_id)
    return result


@transaction.atomic
def record_patient_result(*, patient: Patient, user: User | None, text: str) -> LabResult:
    """An imported result for a patient who has at most one specimen."""
    return record_result(specimen=specimen_for(patient=patient), user=user, text=text, imported=True)


@transaction.atomic
def withdraw_result(*, specimen: Specimen, user: User | None) -> None:
    """For a result that was entered under the wrong specimen. It stays in the history."""
    patient = _locked_patient(specimen)
    if not (current := LabResult.objects.current().filter(specimen=specimen).first()):
        raise Refusal("The specimen has no result to withdraw.")
    supersede([(current, None)])
    audit.record("withdrawn", current, by=user, study_id=patient.study_id)


@transaction.atomic
def set_rule(*, study: Study, rule: ClassRule, user: User | None) -> None:
    if rule != class_rule(study):
        study.class_grouping, study.class_threshold = rule.grouping, rule.threshold
        study.save(update_fields=["class_grouping", "class_threshold"])
        audit.record("changed class rule", study, by=user, study_id=study.pk)


@transaction.atomic
def specimen_for(*, patient: Patient, procedure: str = "", name: str = "") -> Specimen:
    """Get or create. With no name, the only one there is."""
    Patient.objects.select_for_update(no_key=True).get(pk=patient.pk)
    parent = pick(list(patient.procedures.all()), procedure) or patient.procedures.create(name=procedure)
    return pick(list(parent.specimens.all()), name) or parent.specimens.create(name=name)


def pick(rows: Sequence[Named], name: str) -> Named | None:
    """The procedure or specimen of this name. With no name, the only one: a choice among several is never guessed."""
    if name:
        return next((row for row in rows if row.name.casefold() == name.casefold()), None)
    if len(rows) > 1:
        kind = rows[0]._meta.model_name
        raise Refusal(f"The patient has {len(rows)} {kind}s ({names(rows)}). Say which {kind} is meant.")
    return rows[0] if rows else None


def names(rows: Sequence[Named]) -> str:
    return ", ".join(f"'{row.name}'" if row.name else "one with no name" for row in rows[:6])


def known_version(result: LabResult, history: list[LabResult]) -> LabResult | None:
    """The newest version that says all that an imported result says."""
    new = result.composition
    for old in history:
        # A bare "whewellite" only sums up an earlier "80% whewellite, 20% apatite".
        summary = new.text() == ClassRule().classify(old.composition).name if len(new.parts) == 1 else False
        same = summary or new.parts == old.composition.parts
        if same and set(new.types) <= set(old.composition.types) and not _differing(result, old) - {"text"}:
            return old
    return None


def supersede(changes: Sequence[tuple[LabResult | None, LabResult | None]]) -> None:
    """Replace each old result with its new one. The caller holds the patients' locks.

    A model that learnt from an old result is stale from here on, because that result is no longer current.
    """
    LabResult.objects.filter(pk__in=[old.pk for old, _ in changes if old]).update(superseded_at=timezone.now())
    LabResult.objects.bulk_create([new for _, new in changes if new])


def _differing(new: LabResult, old: LabResult, *, blank_counts: bool = False) -> set[str]:
    return {
        field
        for field in ("text", "lab", "method", "reported_on")
        if getattr(new, field) != getattr(old, field) and (blank_counts or getattr(new, field))
    }


def _locked_patient(specimen: Specimen) -> Patient:
    patients = Patient.objects.select_for_update(no_key=True, of=["self"])
    return patients.get(procedures=specimen.procedure_id)
