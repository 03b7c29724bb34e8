"""A study's specimens with their results, and those that are still waiting for one."""

from collections.abc import Iterable
from typing import Any

from django.db.models import F, FilteredRelation, Q, QuerySet

from annotate.accounts.models import User
from annotate.cases.models import Patient
from annotate.labs import blinding
from annotate.labs.classes import class_rule, classify
from annotate.labs.models import LabResult
from annotate.studies.models import Study

_RESULTS = "procedures__specimens__lab_results"


def specimen_rows(study: Study, *, waiting: bool | None = None, search: str = "") -> QuerySet[Any, Any]:
    """One row a specimen. A patient or procedure with no specimen yet has a row too."""
    rows = (
        Patient.objects.filter(study=study, code__icontains=search.replace("\0", ""))
        .alias(current=FilteredRelation(_RESULTS, condition=Q(**{f"{_RESULTS}__superseded_at__isnull": True})))
        .annotate(result_id=F("current__pk"))
        .values(
            "result_id",
            patient_id=F("pk"),
            patient=F("code"),
            procedure=F("procedures__name"),
            specimen_id=F("procedures__specimens__pk"),
            specimen=F("procedures__specimens__name"),
        )
        .order_by("code", "procedure", "specimen")
    )
    return rows if waiting is None else rows.filter(result_id__isnull=waiting)


def with_results(study: Study, rows: Iterable[dict[str, Any]], user: User) -> list[dict[str, Any]]:
    """Add `result` and its `verdict` to one page of rows. A result is `hidden` unless its specimen `is_open`."""
    rows = list(rows)
    visible = set(blinding.open_to(user).filter(specimen__in=[row["specimen_id"] for row in rows]))
    results = LabResult.objects.select_related("entered_by").in_bulk([row["result_id"] for row in rows])
    for row in rows:
        row["is_open"] = row["specimen_id"] in visible
        row["hidden"] = bool(row["result_id"]) and not row["is_open"]
        result = row["result"] = None if row["hidden"] else results.get(row["result_id"])
        row["verdict"] = classify(class_rule(study), result.composition) if result else None
    return rows
