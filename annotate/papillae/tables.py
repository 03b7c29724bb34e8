"""Coverage as rows, for CSV files and a study's export. A figure that is not known is an empty cell, never 0."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import TextIO

from annotate.labs.case_columns import Cases
from annotate.papillae.cohort import Stone
from annotate.papillae.summaries import Group
from annotate.studies.models import Study
from mlcore.papillae.coverage import LESIONS, Burden
from mlcore.tables import write_csv

LEVELS = ("patient", "kidney", "pole", "papilla")
_PLACE = ("level", "patient", "procedure", "kidney", "pole", "papilla", "state", "repeat")
_FIGURES = tuple(f"{lesion}_{each.name}" for lesion in LESIONS for each in fields(Burden))
_OF_A_PAPILLA = ("frame", *(f"{lesion}_sizes" for lesion in LESIONS))
_ESTIMATES = ("model_estimate_papillae", *(f"model_estimate_{lesion}_mean_percent" for lesion in LESIONS))
_LAB = ("class", "composition")


def write(
    target: TextIO,
    study: Study,
    patients: Iterable[Group],
    cases: Cases,
    *,
    levels: Sequence[str] = LEVELS,
    stones: Mapping[int, Stone] | None = None,
) -> None:
    """Without `stones` it holds approved work alone: no lab result, and no estimate."""
    columns = [*_PLACE, "marked", "not_seen", "waiting", "high_plaque", *_FIGURES]
    if "papilla" in levels:
        columns += [*_OF_A_PAPILLA, *(f"grade_{name}" for name in study.attributes.values_list("name", flat=True))]
    if stones is not None:
        columns += [*_ESTIMATES, *_LAB]

    def rows() -> Iterator[list[object]]:
        for patient in patients:
            stone = (stones or {}).get(patient.patient.pk, Stone())
            shared = {"patient": patient.patient.code, "composition": stone.composition}
            shared["class"] = "hidden" if stone.is_hidden else stone.name
            for group in patient.walk(levels[-1]):
                if group.level in levels:
                    procedure = group.procedure and cases.describe(group.procedure.pk, None)["procedure"]
                    cells = {**_cells(group), **shared, "procedure": procedure}
                    yield [cells.get(column) for column in columns]

    write_csv(target, columns, rows())


def _cells(group: Group) -> dict[str, object]:
    cells: dict[str, object] = {"level": group.level, "kidney": group.side, "pole": group.pole}
    cells |= {"state": group.state.value, "marked": len(group.findings)}
    cells |= {"not_seen": group.not_seen, "waiting": group.waiting}
    if group.is_repeat is not None:
        cells["repeat"] = "yes" if group.is_repeat else "no"
    if group.measured and group.measured.high_plaque is not None:
        cells["high_plaque"] = "yes" if group.measured.high_plaque else "no"
    if group.estimated:
        cells["model_estimate_papillae"] = group.estimated.papillae
    for lesion in LESIONS:
        if found := getattr(group.measured, lesion, None):
            cells |= {f"{lesion}_{name}": round(value, 6) for name, value in vars(found).items()}
        if found := getattr(group.estimated, lesion, None):
            cells[f"model_estimate_{lesion}_mean_percent"] = round(found.mean_percent, 6)
    if finding := group.finding:
        cells |= {"papilla": finding.papilla.number, "frame": finding.shown and finding.shown.frame_id}
        cells |= {f"grade_{name}": value for name, value in finding.papilla.grades.items()}
        for lesion, sizes in finding.measured.sizes.items() if finding.measured else ():
            cells[f"{lesion}_sizes"] = ";".join(map(str, sizes))
    return cells
