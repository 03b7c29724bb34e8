"""Reads a sheet of lab results, in any of its layouts, into one entry per specimen."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from mlcore.errors import Refusal
from mlcore.labs import redcap
from mlcore.labs.columns import Column, map_columns, mapping_fault, names_patient
from mlcore.labs.entries import Entry, EntryReader
from mlcore.tables import column_key, read_table

MAX_BYTES = 20 * 2**20
MAX_ROWS = 50_000


class Fault(NamedTuple):
    row: int
    message: str


@dataclass
class Sheet:
    columns: list[Column]
    examples: list[str]  # of each column
    mapping_fault: str  # if there is one, no row was read
    entries: list[Entry] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    waiting: int = 0  # specimens that are listed with no result


def read_sheet(
    data: bytes, *, dictionary: bytes = b"", columns: Mapping[str, str] | None = None, date_order: str = ""
) -> Sheet:
    """Faults in single rows are collected. Only a file that cannot be read at all is refused."""
    if max(len(data), len(dictionary)) > MAX_BYTES:
        raise Refusal(f"The file is larger than {MAX_BYTES // 2**20} MB. Split it.")
    table = read_table(data, key_column=names_patient, max_rows=MAX_ROWS)
    if not table.rows:
        raise Refusal("The sheet has no rows below its headings.")
    table, labels = redcap.decode(table, redcap.read_dictionary(dictionary) if dictionary else {})
    mapped = map_columns(table.header, labels, columns or {})
    if (dictionary or redcap.instance_columns(table)) and not any(column.role == "patient" for column in mapped):
        mapped[0].role = mapped[0].role or "patient"  # REDCap's record ID may have any name, but comes first
    examples = [next(filter(None, cells), "")[:80] for cells in zip(*(row.cells for row in table.rows), strict=True)]
    sheet = Sheet(mapped, examples, mapping_fault(mapped))
    if not sheet.mapping_fault:
        reader = EntryReader(table, mapped, date_order)
        specimens = reader.specimens()
        listings = Counter(patient for patient, _, _ in specimens)
        for key, rows in specimens.items():
            try:
                entry = reader.entry(key, rows)
                if entry.composition or entry.details:
                    sheet.entries.append(entry)
                # REDCap gives each record an empty row above those of its specimens.
                elif column_key(entry.patient) and (entry.specimen or entry.procedure or listings[entry.patient] == 1):
                    sheet.waiting += 1
            except Refusal as refusal:
                others = f" (With row {', '.join(str(row.number) for row in rows[1:6])}.)" if rows[1:] else ""
                sheet.faults.append(Fault(rows[0].number, f"{refusal}{others}"))
    return sheet
