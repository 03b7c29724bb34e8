"""Declaring what a table's rows count towards."""

from typing import NamedTuple

import pgtrigger


class Measure(NamedTuple):
    """All but the name are SQL over the row's own columns, since its relatives may be deleted before it is."""

    name: str
    key: str = "''"
    """A set-returning function counts the row once for each value."""
    where: str = "true"
    person: str = "0"
    amount: str = "0"


def tallied(*measures: Measure) -> list[pgtrigger.Trigger]:
    """For the `Meta.triggers` of a model that has a study."""
    return [
        _trigger("tally_insert", pgtrigger.Insert, measures, new="arrived"),
        _trigger("tally_update", pgtrigger.Update, measures, new="arrived", old="departed"),
        _trigger("tally_delete", pgtrigger.Delete, measures, old="departed"),
    ]


def _trigger(
    name: str, operation: pgtrigger.Operation, measures: tuple[Measure, ...], **tables: str
) -> pgtrigger.Trigger:
    changes = " UNION ALL ".join(
        f"SELECT study_id, '{each.name}', {each.person}, ({each.key})::text, {each.amount}, "
        f"{1 if age == 'new' else -1} FROM {table} WHERE {each.where}"
        for age, table in tables.items()
        for each in measures
    )
    return pgtrigger.Trigger(
        name=name,
        level=pgtrigger.Statement,
        when=pgtrigger.After,
        operation=operation,
        referencing=pgtrigger.Referencing(**tables),
        func=f"""
            INSERT INTO tallies_tally (study_id, measure, person, key, count, amount)
            SELECT study_id, measure, person, key, sum(sign), sum(sign * amount::float8)
            FROM ({changes}) AS changes (study_id, measure, person, key, amount, sign)
            GROUP BY 1, 2, 3, 4 HAVING sum(sign) <> 0 OR sum(sign * amount::float8) <> 0;
            RETURN NULL;
        """,
    )
