"""Previewing and importing a sheet of results. The preview is the import without its last step."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Procedure, Specimen
from annotate.labs.blinding import disclose
from annotate.labs.classes import class_rule, classify
from annotate.labs.models import Disclosure
from annotate.labs.services.matching import PROCEDURE_FIELDS, SPECIMEN_FIELDS, Match, Matcher
from annotate.labs.services.results import supersede
from annotate.studies.models import Study
from mlcore.labs.rules import Verdict
from mlcore.labs.sheets import Fault, Sheet, read_sheet

# What is said of one row, and of several.
_ACTIONS = {
    "new": ("new result", "new results"),
    "corrected": ("corrected result", "corrected results"),
    "details": ("row has only new case details", "rows have only new case details"),
    "unchanged": ("row changes nothing", "rows change nothing"),
    "outdated": (
        "result has been corrected or withdrawn here since, and stays so",
        "results have been corrected or withdrawn here since, and stay so",
    ),
}
_OTHERS = [("row has no result yet", "rows have no result yet"), ("row has a fault", "rows have faults")]


@dataclass
class SheetImport:
    study: Study
    sheet: Sheet
    matches: list[Match]
    faults: list[Fault]
    written: bool

    def counts(self) -> dict[str, int]:
        counts = Counter(match.action for match in self.matches)
        return {action: counts[action] for action in _ACTIONS}

    def summary(self) -> str:
        counts = [*self.counts().values(), self.sheet.waiting, len(self.faults)]
        said = zip(counts, [*_ACTIONS.values(), *_OTHERS], strict=True)
        return " ".join(f"{count:,} {words[count > 1]}." for count, words in said if count) or "No results."

    def obstacle(self) -> str:
        """In one line, why the sheet cannot go in whole."""
        listed = " ".join(f"Row {row}: {message}" for row, message in self.faults[:5])
        more = f" And {len(self.faults) - 5:,} more." if len(self.faults) > 5 else ""
        return " ".join((self.sheet.mapping_fault or listed + more).split())

    def describe(self, match: Match) -> dict[str, Any]:
        composition = match.entry.composition
        verdict = classify(class_rule(self.study), composition) if composition else Verdict(None)
        return {
            "row": match.entry.row,
            "patient": match.patient.code,
            "procedure": match.procedure.name,
            "specimen": match.specimen.name if match.specimen else "",
            "action": match.action,
            "composition": composition.text() if composition else "",
            "replaces": match.old.composition.text() if match.old else "",
            "reported_on": match.entry.reported_on,
            **verdict.as_data(),
            "details": match.entry.details,
        }

    def as_data(self) -> dict[str, Any]:
        return {
            "written": self.written,
            "counts": self.counts(),
            "waiting": self.sheet.waiting,
            "columns": [{"heading": column.heading, "role": column.role} for column in self.sheet.columns],
            "mapping_fault": self.sheet.mapping_fault,
            "faults": [fault._asdict() for fault in self.faults],
            "rows": [self.describe(match) for match in self.matches],
        }


def import_sheet(
    *,
    study: Study,
    user: User | None,
    data: bytes,
    dictionary: bytes = b"",
    columns: Mapping[str, str] | None = None,
    date_order: str = "",
    write: bool,
    skip_faults: bool = False,
) -> SheetImport:
    """One faulty row keeps the whole sheet out, unless `skip_faults` lets the others in."""
    sheet = read_sheet(data, dictionary=dictionary, columns=columns, date_order=date_order)
    with transaction.atomic():
        matches, unmatched = Matcher(study, sheet.entries, lock=write).match()
        faults = sorted(sheet.faults + unmatched)
        write = write and not sheet.mapping_fault and (skip_faults or not faults)
        if write and any(match.new or match.details for match in matches):
            _write(study, user, matches)
        # Even a preview shows each result, and the one that it would replace.
        shown = (match.specimen.pk for match in matches if match.entry.composition and match.specimen)
        disclose(filter(None, shown), user, Disclosure.Reason.SHEET)
    return SheetImport(study, sheet, matches, faults, write)


def _write(study: Study, user: User | None, matches: list[Match]) -> None:
    changed = set()
    for match in matches:
        for row, name, value in match.details:
            setattr(row, name, value)
            changed.add(id(row))
        if match.new:
            match.new.entered_by = user
    tables: list[tuple[Any, list[Any], dict[str, str]]] = [
        (Procedure, [match.procedure for match in matches], PROCEDURE_FIELDS),
        (Specimen, [match.specimen for match in matches if match.specimen], SPECIMEN_FIELDS),
    ]
    for model, rows, fields in tables:
        due = {id(row): row for row in rows if not row.pk or id(row) in changed}
        model.objects.bulk_create(
            due.values(), update_conflicts=True, unique_fields=["pk"], update_fields=list(fields.values())
        )
    supersede([(match.old, match.new) for match in matches if match.new])
    audit.record("imported lab results", study, by=user, study_id=study.pk)
