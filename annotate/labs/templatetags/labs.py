from typing import Any

from django import template

from annotate.accounts.models import User
from annotate.cases.models import Patient, Procedure
from annotate.labs.listing import specimen_rows, with_results
from annotate.studies.models import Study

register = template.Library()


@register.simple_tag
def procedures_with_results(study: Study, patient: Patient, user: User) -> list[tuple[Procedure, list[dict[str, Any]]]]:
    """Each procedure, with a row for each specimen that holds as much of its result as the person may see."""
    procedures = patient.procedures.order_by("pk").prefetch_related("specimens")
    rows = with_results(study, specimen_rows(study).filter(pk=patient.pk), user)
    known = {row["specimen_id"]: row for row in rows if row["specimen_id"]}
    return [
        (
            procedure,
            [
                known.get(each.pk, {}) | {"specimen": each, "is_only": len(known) == 1}
                for each in procedure.specimens.all()
            ],
        )
        for procedure in procedures
    ]
