"""Turns frames.csv's `composition` column, and an export's own sheet, into lab results."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from django.db import transaction

from annotate.accounts.models import User
from annotate.cases.models import Recording
from annotate.cases.services import get_specimen
from annotate.labs.classes import class_rule, classify, current_results
from annotate.labs.services.results import pick, record_result
from annotate.labs.services.sheets import import_sheet
from annotate.studies.models import Study
from mlcore.datasets.frames_table import Case
from mlcore.errors import Refusal
from mlcore.labs.reports import parse_report

Problem = tuple[str, str]
"""Where, and what."""

# Thousands of rows share a few compositions.
_parse = lru_cache(maxsize=4096)(parse_report)


def classes_of(study: Study, cases: Iterable[Case]) -> dict[str, str]:
    """Each patient's class where a row gives one, by lower-case code, so that splits can be balanced by it."""
    rule, classes = class_rule(study), dict[str, str]()
    for case in cases:
        if case.patient and case.composition:
            with suppress(Refusal):  # reported when it is recorded
                classes.setdefault(case.patient.lower(), classify(rule, _parse(case.composition)).name or "")
    return classes


def record_lab_results(
    *, study: Study, user: User | None, sheets: dict[str, Path], rows: Iterable[tuple[Recording, Case]]
) -> tuple[int, list[Problem]]:
    """How many results were added, and what was left out. The sheets go first, since they say more."""
    before, problems = current_results(study).count(), list[Problem]()
    for name, path in sheets.items():
        if len(path.read_bytes().splitlines()) == 1:
            continue  # The exported study had no lab result.
        try:
            sheet = import_sheet(study=study, user=user, data=path.read_bytes(), write=True, skip_faults=True)
            problems += [(name, obstacle)] if (obstacle := sheet.obstacle()) else []
        except Refusal as refusal:
            problems.append((name, str(refusal)))

    stones: dict[tuple[int, str], list[tuple[Recording, Case]]] = defaultdict(list)
    for recording, case in rows:
        if case.composition:
            stones[recording.procedure_id, case.specimen.lower()].append((recording, case))
    for stone in stones.values():
        try:
            _record(stone[0][0], [case for _, case in stone], user)
        except Refusal as refusal:
            problems.append((stone[0][1].row, f"The composition was left out. {refusal}"))
    return current_results(study).count() - before, problems


@transaction.atomic
def _record(recording: Recording, cases: list[Case], user: User | None) -> None:
    first = cases[0]
    composition = _parse(first.composition)
    if other := next((case for case in cases if _parse(case.composition) != composition), None):
        raise Refusal(f"{other.row} gives the same stone another one. If they are two stones, add a specimen column.")
    procedure = recording.procedure
    specimen = pick(list(procedure.specimens.all()), first.specimen)
    specimen = specimen or get_specimen(procedure=procedure, name=first.specimen)
    known = set(specimen.lab_results.values_list("pk", flat=True))
    result = record_result(specimen=specimen, user=user, text=first.composition, composition=composition, imported=True)
    # A column in a list of pictures is no authority to correct a lab. The refusal undoes what was just recorded.
    if known and result.pk not in known:
        raise Refusal("The specimen already has a different lab result. Correct it under Lab results if it is wrong.")
