"""What an export says about patients, procedures and specimens, with the names that people typed kept back."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from django.db.models import QuerySet

from annotate.cases.models import Frame, Patient, Procedure, Specimen
from annotate.labs.classes import specimen_classes
from annotate.studies.models import Study

FRAME_COLUMNS = ("patient", "split", "procedure", "specimen", "side", "scope", "site", "composition", "class")
SPECIMEN_COLUMNS = (
    *("patient", "split", "procedure", "specimen", "composition", "class"),
    *("surface type", "section type", "age", "bmi", "stone location", "stone size", "stone weight mg", "density"),
)
_OF_A_PROCEDURE = ("patient_id", "patient__code", "patient__split", "side", "scope", "site", "age", "bmi")
_OF_A_SPECIMEN = ("procedure_id", *Specimen.CASE_DATA)
_OLDEST_AGE = 90
"""Greater ages are rare enough to point to a person."""


class Cases:
    def __init__(self, study: Study, *, source_names: bool, among: list[Patient] | None = None) -> None:
        self._source_names, patients = source_names, study.patients.all() if among is None else among
        self._procedures = _by_id(Procedure.objects.filter(patient__in=patients), *_OF_A_PROCEDURE)
        self._specimens = _by_id(Specimen.objects.filter(procedure__patient__in=patients), *_OF_A_SPECIMEN)
        self._classes = specimen_classes(study)
        self._procedures_of = _grouped((row.patient_id, pk) for pk, row in self._procedures.items())
        self._specimens_of = _grouped((row.procedure_id, pk) for pk, row in self._specimens.items())
        sites = dict.fromkeys(self._procedures[pk].site for pk in sorted(self._procedures) if self._procedures[pk].site)
        self._sites = {site: site if source_names else f"site {number}" for number, site in enumerate(sites, 1)}
        self._stems: set[str] = set()

    def stem(self, frame: Frame) -> str:
        """A file name that no other frame of the export has."""
        if not self._source_names:
            return f"frame{frame.pk:07}"
        stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", PurePosixPath(frame.recording.source_name).stem).strip(". ")
        stem = stem.encode()[:180].decode(errors="ignore") or "frame"
        if frame.recording.moving or frame.time_ms:
            stem += f"_{frame.time_ms:08}"
        while stem.casefold() in self._stems:
            stem += f"_{frame.pk}"
        self._stems.add(stem.casefold())
        return stem

    def specimen_of(self, frame: Frame, named: Iterable[int | None]) -> set[int | None]:
        """The specimens that a frame shows, from those that its stones name. None is one that is not known."""
        own = self._specimens_of[frame.recording.procedure_id]
        usual = frame.recording.specimen_id or (own[0] if len(own) == 1 else None)
        return {specimen or usual for specimen in named} or {usual}

    def describe(self, procedure_id: int, specimen_id: int | None) -> dict[str, object]:
        """The cells for both tables."""
        procedure = self._procedures[procedure_id]
        cells: dict[str, object] = {
            "patient": procedure.patient__code,
            "split": procedure.patient__split,
            "procedure": self._name(procedure, self._procedures_of[procedure.patient_id]),
            "side": procedure.side,
            "scope": procedure.scope,
            "site": self._sites.get(procedure.site),
            "age": procedure.age and min(procedure.age, _OLDEST_AGE),
            "bmi": procedure.bmi,
        }
        if specimen := self._specimens.get(specimen_id or 0):
            cells["specimen"] = self._name(specimen, self._specimens_of[specimen.procedure_id])
            cells |= {"stone location": specimen.location, "stone weight mg": specimen.weight_mg}
            cells |= {"stone size": specimen.size_mm, "density": specimen.density_hu}
        if specimen and (result := self._classes.get(specimen.pk)):
            cells |= {"composition": result.composition.text(), "class": result.name}
            cells |= {f"{place} type": result.composition.codes(place) for place in ("surface", "section")}
        return cells

    def lab_results(self) -> Iterator[dict[str, object]]:
        for pk in sorted(self._classes.keys() & self._specimens.keys()):
            yield self.describe(self._specimens[pk].procedure_id, pk)

    def _name(self, row: Any, siblings: list[int]) -> str:
        """People name these after dates and accession numbers, so they are numbered instead."""
        if self._source_names:
            return row.name
        return str(siblings.index(row.pk) + 1) if len(siblings) > 1 else ""


def _by_id(rows: QuerySet[Any], *fields: str) -> dict[int, Any]:
    """As tuples, which take a fraction of the memory of model instances."""
    return {row.pk: row for row in rows.values_list("pk", "name", *fields, named=True).iterator()}


def _grouped(pairs: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for parent, child in sorted(pairs):
        groups[parent].append(child)
    return groups
