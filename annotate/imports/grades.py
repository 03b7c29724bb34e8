"""The grades that `frames.csv` gives its papillae, in columns headed `grade_NAME`."""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction

from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.imports.lab_results import Problem
from annotate.papillae import grading
from annotate.papillae.models import Representative
from annotate.studies.models import Study
from mlcore.datasets.frames_table import Case
from mlcore.errors import Refusal
from mlcore.tables import as_code, column_key, plain


def grade_listed(study: Study, listed: Sequence[tuple[Frame, Case]], user: User | None) -> list[Problem]:
    """Only a study with no grades yet takes them from the table. In any other, a strange one is more likely a slip."""
    if not (graded := [(frame, case) for frame, case in listed if case.grades]):
        return []
    try:
        if not study.attributes.exists():
            _adopt(study, [case for _, case in graded], user)
    except Refusal as refusal:
        return [(graded[0][1].row, f"Grades were left out, here and further down. {refusal}")]
    known = {column_key(each.name): (each.name, each.choices) for each in study.attributes.all()}
    problems = []
    for frame, case in graded:
        try:
            _grade(frame, dict(_as_the_study_has_it(known, *grade) for grade in case.grades.items()))
        except Refusal as refusal:
            problems.append((case.row, f"Its grades were left out. {refusal}"))
    return problems


def _adopt(study: Study, cases: list[Case], user: User | None) -> None:
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for case in cases:
        for name, value in case.grades.items():
            spellings[name].setdefault(_key(value), as_code(value))
    grades = [{"name": name, "choices": sorted(choices.values())} for name, choices in spellings.items()]
    grading.configure(study=study, high_plaque_percent=study.high_plaque_percent, grades=grades, user=user)


def _as_the_study_has_it(known: dict[str, tuple[str, list[str]]], heading: str, value: str) -> tuple[str, str]:
    if column_key(heading) not in known:
        raise Refusal(f'The study has no grade "{heading}". Add it under Papillae, and import again.')
    name, choices = known[column_key(heading)]
    if not (choice := next((choice for choice in choices if _key(choice) == _key(value)), "")):
        raise Refusal(f'The grade "{name}" is one of {", ".join(choices)}.')
    return name, choice


@transaction.atomic
def _grade(frame: Frame, grades: dict[str, str]) -> None:
    papilla = Representative.objects.select_related("papilla").select_for_update(no_key=True).get(frame=frame).papilla
    if other := next((name for name, value in grades.items() if papilla.grades.get(name, value) != value), None):
        raise Refusal(f'The papilla already has "{papilla.grades[other]}" for "{other}". Change it under Papillae.')
    papilla.grades |= grades
    papilla.save(update_fields=["grades"])


def _key(value: str) -> str:
    return plain(as_code(value))
