"""Finds the specimen that each entry of a sheet is about, and what importing it would change. It writes nothing."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.db.models.functions import Lower

from annotate.cases.models import Patient, Procedure, Specimen
from annotate.labs.models import LabResult
from annotate.labs.services.results import known_version, names, pick
from annotate.studies.models import Study
from mlcore.errors import Refusal
from mlcore.labs.entries import Entry
from mlcore.labs.sheets import Fault

MOST_SPECIMENS = 100  # of one patient in one sheet
PROCEDURE_FIELDS = {"age": "age", "bmi": "bmi", "side": "side", "scope": "scope"}
SPECIMEN_FIELDS = {
    "location": "location",
    "stone_size_mm": "size_mm",
    "stone_weight_mg": "weight_mg",
    "density_hu": "density_hu",
}


@dataclass
class Match:
    """A procedure or specimen that the study lacks is made here, unsaved."""

    entry: Entry
    patient: Patient
    procedure: Procedure
    specimen: Specimen | None = None
    action: str = "unchanged"  # or new, corrected, outdated, details
    old: LabResult | None = None
    new: LabResult | None = None
    details: list[tuple[Procedure | Specimen, str, Any]] = field(default_factory=list)  # row, field, new value


class Matcher:
    def __init__(self, study: Study, entries: list[Entry], *, lock: bool) -> None:
        self.entries = entries
        patients = Patient.objects.filter(study=study)
        self.lookalikes = {_loose(code): code for code in patients.values_list("code", flat=True)}
        codes = {entry.patient.lower() for entry in entries}
        patients = patients.alias(key=Lower("code")).filter(key__in=codes).order_by("pk")
        locked = patients.select_for_update(no_key=True) if lock else patients
        self.patients = {patient.code.lower(): patient for patient in locked}
        self.procedures: dict[int, list[Procedure]] = defaultdict(list)
        for procedure in Procedure.objects.filter(patient__in=patients).order_by("pk"):
            self.procedures[procedure.patient_id].append(procedure)
        self.specimens: dict[object, list[Specimen]] = defaultdict(list)
        for specimen in Specimen.objects.filter(procedure__patient__in=patients).order_by("pk"):
            self.specimens[specimen.procedure_id].append(specimen)
        self.history: dict[int, list[LabResult]] = defaultdict(list)
        for result in LabResult.objects.filter(specimen__procedure__patient__in=patients).order_by("-pk"):
            self.history[result.specimen_id].append(result)
        self.named: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self.named[entry.patient.lower()].append(entry)
        self.claims: dict[tuple[int, str], tuple[int, Any]] = {}

    def match(self) -> tuple[list[Match], list[Fault]]:
        matches, faults = [], []
        # Results first: a row of details alone is about the specimen that they bring.
        for entry in sorted(self.entries, key=lambda entry: entry.composition is None):
            try:
                matches.append(self._match(entry))
            except Refusal as refusal:
                faults.append(Fault(entry.row, str(refusal)))
        return sorted(matches, key=lambda match: match.entry.row), faults

    def _match(self, entry: Entry) -> Match:
        procedure = self._procedure(entry)
        match = Match(entry, self.patients[entry.patient.lower()], procedure)
        if entry.composition or entry.details.keys() & SPECIMEN_FIELDS.keys():
            match.specimen = self._specimen(entry, match.procedure)
        claims: list[tuple[Any, str, Any]] = [
            (match.specimen, SPECIMEN_FIELDS[name], value)
            if name in SPECIMEN_FIELDS
            else (match.procedure, PROCEDURE_FIELDS[name], value)
            for name, value in entry.details.items()
        ]
        if entry.composition:
            claims.append((match.specimen, "result", entry.row))
        self._claim(entry, claims)
        match.details = [
            (row, name, value)
            for row, name, given in claims
            if name != "result" and (value := row._meta.get_field(name).to_python(given)) != getattr(row, name)
        ]
        if entry.composition and match.specimen:
            self._compare(match, self.history[match.specimen.pk])
        if match.details and match.action == "unchanged":
            match.action = "details"
        return match

    def _procedure(self, entry: Entry) -> Procedure:
        patient = self.patients.get(entry.patient.lower())
        if not patient:
            similar = self.lookalikes.get(_loose(entry.patient))
            remedy = f"If it is '{similar}', write it so." if similar else "Import their recordings first."
            raise Refusal(f"The study has no patient '{entry.patient}'. {remedy}")
        if len(self.named[entry.patient.lower()]) > MOST_SPECIMENS:
            raise Refusal(f"The sheet gives patient '{patient.code}' more than {MOST_SPECIMENS} specimens.")
        procedures = self.procedures[patient.pk]
        stored = [procedure for procedure in procedures if procedure.pk]
        if not entry.procedure and entry.specimen:
            holders = [procedure for procedure in stored if self._named_specimen(procedure, entry.specimen)]
            if len(holders) == 1:
                return holders[0]
        if found := pick(procedures, entry.procedure):
            return found
        listed = {other.procedure.casefold() for other in self.named[entry.patient.lower()]} - {""}
        if [procedure.name for procedure in stored] == [""] and len(listed) == 1:
            return stored[0]
        if stored:
            raise Refusal(f"Patient '{patient.code}' has no procedure '{entry.procedure}', only {names(stored)}.")
        procedures.append(Procedure(patient=patient, name=entry.procedure))
        return procedures[-1]

    def _specimens_of(self, procedure: Procedure) -> list[Specimen]:
        return self.specimens[procedure.pk or (procedure.patient_id, procedure.name)]

    def _sheet_name(self, specimen: Specimen) -> str:
        return next((result.sheet_name for result in self.history[specimen.pk] if result.sheet_name), "")

    def _named_specimen(self, procedure: Procedure, name: str) -> Specimen | None:
        specimens = self._specimens_of(procedure)
        called = (specimen for specimen in specimens if self._sheet_name(specimen).casefold() == name.casefold())
        return pick(specimens, name) or next(called, None)

    def _specimen(self, entry: Entry, procedure: Procedure) -> Specimen:
        specimens = self._specimens_of(procedure)
        siblings = [
            other
            for other in self.named[entry.patient.lower()]
            if other.composition and other.procedure.casefold() == entry.procedure.casefold()
        ]
        if entry.specimen:
            found = self._named_specimen(procedure, entry.specimen)
            # The one stone that was filmed and the one that the lab numbered are the same.
            if not found and len(siblings) <= 1 and [(s.name, self._sheet_name(s)) for s in specimens] == [("", "")]:
                found = specimens[0]
        elif any(other.specimen for other in siblings) and entry.composition:
            found = next((specimen for specimen in specimens if not specimen.name), None)
        else:
            found = pick(specimens, "")
        if not found:
            specimens.append(found := Specimen(procedure=procedure, name=entry.specimen))
        return found

    def _claim(self, entry: Entry, claims: list[tuple[Any, str, Any]]) -> None:
        """Two rows must not give one thing two values."""
        for row, name, value in claims:
            earlier, claimed = self.claims.get((id(row), name), (0, value))
            if claimed != value:
                raise Refusal(f"Row {earlier} gives the same {row._meta.model_name} another {name.replace('_', ' ')}.")
        self.claims |= {(id(row), name): (entry.row, value) for row, name, value in claims}

    def _compare(self, match: Match, history: list[LabResult]) -> None:
        entry = match.entry
        assert entry.composition
        new = LabResult(specimen=match.specimen, parts=entry.composition.parts, types=entry.composition.types)
        new.text, new.lab, new.method, new.reported_on = entry.text, entry.lab, entry.method, entry.reported_on
        if known := known_version(new, history):
            match.action = "outdated" if known.superseded_at else "unchanged"
            return
        match.old = next((old for old in history if not old.superseded_at), None)
        match.new, match.action = new, "corrected" if match.old else "new"
        if match.old and entry.specimen and not self._named_specimen(match.procedure, entry.specimen):
            old = match.old.composition.parts
            if old != entry.composition.parts and any(part.percent for part in old):
                raise Refusal(
                    f"The patient's one specimen has another result, so '{entry.specimen}' may be a correction or a "
                    "second stone. Name that specimen on the patient's page."
                )
        new.sheet_name = entry.specimen or (match.old.sheet_name if match.old else "")
        if match.old and match.old.composition.parts == entry.composition.parts:
            # The same analysis with more said about it: what the sheet leaves blank is kept.
            for name in ("text", "lab", "method", "reported_on", "types"):
                setattr(new, name, getattr(new, name) or getattr(match.old, name))


def _loose(code: str) -> str:
    """Spreadsheets drop leading zeros, and people drop hyphens."""
    return re.sub(r"(?<!\d)0+|[\W_]", "", code.lower())
