"""A study's papillae in its export."""

from pathlib import Path

from annotate.labs.case_columns import Cases
from annotate.papillae import cohort, tables
from annotate.studies.models import Study

_COLUMNS = ("kidney", "pole", "papilla")


class Papillae:
    def __init__(self, study: Study, cases: Cases) -> None:
        self._study, self._cases, self._patients = study, cases, cohort.patients_of(study)
        grades = [f"grade_{name}" for name in study.attributes.values_list("name", flat=True)]
        self.columns = (*_COLUMNS, *grades) if self._patients else ()
        """Those that `frames.csv` gains, and that an import reads back."""
        self.cells = {
            row.frame_id: dict(zip(_COLUMNS, (each.papilla.side, each.papilla.pole, each.papilla.number), strict=True))
            | {f"grade_{name}": value for name, value in each.papilla.grades.items()}
            for patient in self._patients
            for each in patient.findings
            for row in each.rows
        }
        """By frame."""

    def write(self, folder: Path) -> None:
        if self._patients:
            with (folder / "papillae.csv").open("w", newline="", encoding="utf-8") as file:
                tables.write(file, self._study, self._patients, self._cases)
