"""Makes an ordinary sheet of a REDCap export: labels for codes, and a column of ticks for each checkbox."""

import re
from dataclasses import dataclass

from mlcore.errors import Refusal
from mlcore.labs.columns import guess_role
from mlcore.tables import Row, Table, read_table

_VARIABLE = ("variable field name", "field name")
_CHECKBOX = re.compile(r"(?P<field>\w+?)___(?P<code>\w+)|(?P<question>.*)\(choice=(?P<choice>.*)\)")
_YES_NO = {"1": "yes", "0": "no"}


@dataclass
class Field:
    label: str
    choices: dict[str, str]


def read_dictionary(data: bytes) -> dict[str, Field]:
    table = read_table(data, key_column=_VARIABLE.__contains__, max_rows=20_000)
    places = [
        table.column(*_VARIABLE),
        table.column("field type"),
        table.column("field label"),
        table.column("choices calculations or slider labels", "select choices or calculations"),
    ]
    if None in places:
        raise Refusal("The dictionary lacks REDCap's columns for each field's name, type, label and choices.")
    fields = {}
    for row in table.rows:
        name, kind, label, listed = (row.cells[place or 0] for place in places)
        options = [option.partition(",") for option in listed.split("|")]
        choices = {code.strip().lower(): text.strip() for code, comma, text in options if comma and kind != "calc"}
        fields[name.lower()] = Field(label, _YES_NO if kind in ("yesno", "truefalse") else choices)
    return fields


def decode(table: Table, dictionary: dict[str, Field]) -> tuple[Table, list[str]]:
    """The table with labels in place of codes, and a second heading for each column."""
    labels, codings = [], []
    for heading in table.header:
        box = _CHECKBOX.fullmatch(heading[:300])
        field = dictionary.get(((box and box["field"]) or heading).lower(), Field("", {}))
        labels.append(_ticked_component(box, field) if box else field.label)
        codings.append(_YES_NO if box else field.choices)
    if not any(codings):
        return table, labels
    rows = [
        Row(row.number, [coding.get(cell.lower(), cell) for coding, cell in zip(codings, row.cells, strict=True)])
        for row in table.rows
    ]
    return Table(table.header, rows), labels


def _ticked_component(box: re.Match[str], field: Field) -> str:
    """The choice that a checkbox column stands for, if the question is what the stone is made of."""
    questions = (box["field"] or box["question"], field.label)
    if not any(guess_role(question)[0] in ("report", "component") for question in questions):
        return ""
    choice = box["choice"] or field.choices.get(box["code"].lower(), box["code"])
    if choice.isdigit():
        raise Refusal(f"The column '{box[0]}' is named by a code. Add the REDCap data dictionary, or export labels.")
    # A tick for a component that we do not know must not be lost, so it is headed like a percentage.
    return f"{choice} %"


def instance_columns(table: Table) -> list[int]:
    """The columns that tell apart the rows of one record."""
    places = table.column("redcap event name", "event name"), table.column("redcap repeat instance", "repeat instance")
    return [place for place in places if place is not None]
