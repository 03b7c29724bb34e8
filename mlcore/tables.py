"""Reads CSV, TSV and XLSX as people save them, and writes CSV that a spreadsheet will not run."""

import csv
import datetime
import io
import re
import statistics
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from mlcore.errors import Refusal
from mlcore.text import composed, text_of

MAX_BYTES = 200 * 2**20  # of text, or of a workbook once unpacked
MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 20_000_000
HEADER_WITHIN = 30  # filled rows

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_XML = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it, so that a message can point at it
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Rows of trimmed text, each as long as the header. Empty rows are left out."""

    header: list[str]
    rows: list[Row]

    def column(self, *names: str) -> int | None:
        """The position of the column with the first of these names that is there, however it is capitalised."""
        keys = [column_key(name) for name in self.header]
        for name in map(column_key, names):
            if keys.count(name) > 1:
                raise Refusal(f"Two columns are named '{name}'. Remove or rename one.")
            if name in keys:
                return keys.index(name)
        return None


def plain(text: str) -> str:
    """Lower case without accents, for comparing what people typed."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))


def column_key(name: str) -> str:
    """'Patient_ID ' and 'patient id' have the same key."""
    return " ".join(re.findall(r"[^\W_]+", plain(name)))


def as_code(cell: str) -> str:
    """Some programs write the code 12 as 12.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", cell)


def read_table(source: bytes | Path, *, key_column: Callable[[str], object], max_rows: int = MAX_ROWS) -> Table:
    """Read a table. `key_column` recognises the `column_key` of a column that it is expected to have.

    That tells the header from a title, the separator from commas in the text, and the sheet from a cover sheet.
    """
    if (source.stat().st_size if isinstance(source, Path) else len(source)) > MAX_BYTES:
        raise Refusal(f"The table is larger than {MAX_BYTES // 2**20} MB. Split it.")
    data = source.read_bytes() if isinstance(source, Path) else source

    def header_rank(row: Row) -> tuple[bool, int]:
        return any(key_column(column_key(cell)) for cell in row.cells if len(cell) < 200), sum(map(bool, row.cells))

    def reading_rank(reading: _Reading) -> tuple[tuple[bool, int], float]:
        first = [header_rank(row) for row in islice(_filled(reading(True)), HEADER_WITHIN)] or [(False, 0)]
        return max(first) if max(first)[0] else (False, 0), statistics.median_low(filled for _, filled in first)

    workbook = data.startswith(b"PK\x03\x04")
    ranks = {reading: reading_rank(reading) for reading in (_sheets(data) if workbook else _separations(data))}
    if workbook and sum(has_key for (has_key, _), _ in ranks.values()) > 1:
        raise Refusal("Several sheets of the workbook look like the table. Hide or remove all but one.")
    reading = max(ranks, key=ranks.__getitem__, default=None)
    rest = _filled(reading(False) if reading else [])
    start = list(islice(rest, HEADER_WITHIN))
    if not start:
        raise Refusal("The table is empty.")
    header = max(start, key=header_rank)
    width = max(len(row.cells) for row in start) if workbook else len(header.cells)
    rows: list[Row] = []
    for row in chain(start[start.index(header) + 1 :], rest):
        if row.cells == header.cells:  # repeated at a page break, or where two files were joined
            continue
        if not workbook and any(row.cells[width:]):
            raise Refusal(
                f"Row {row.number} has more cells than the header's {width}. Put quotes round text that holds the "
                "separator, such as a decimal comma."
            )
        rows.append(Row(row.number, row.cells[:width] + [""] * (width - len(row.cells))))
        if len(rows) > max_rows or len(rows) * width > MAX_CELLS:
            raise Refusal(f"The table has more than {max_rows:,} rows or {MAX_CELLS:,} cells. Split it.")
    return Table(header.cells + [""] * (width - len(header.cells)), rows)


def write_csv(target: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write to a file opened with `newline=""`. Text that a spreadsheet would take for a formula gets an apostrophe."""
    csv.writer(target).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in chain([header], rows)
    )


# One way to read a file (a sheet, or a separator). With True, it gives only a glance at the first records.
_Reading = Callable[[bool], Iterator[list[str]]]


def _separations(data: bytes) -> Iterator[_Reading]:
    text = text_of(data).replace("\0", "")  # padding that no database stores
    for separator in ",;\t|":
        yield partial(_records, text, separator)


def _records(text: str, separator: str, glance: bool) -> Iterator[list[str]]:
    # A wrong separator breaks the quoting rules, so a glance is not held to them.
    lines = io.StringIO(text[: csv.field_size_limit()] if glance else text, newline="")
    number = 1
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=not glance):
            yield [_unescaped(cell.strip()) for cell in cells]
            number += 1
    except csv.Error:
        raise Refusal(f"Row {number} has a stray or unclosed quotation mark, or a cell that is too long.") from None


def _unescaped(cell: str) -> str:
    if cell.startswith("'") and _FORMULA.match(cell):
        return cell[1:]
    if cell.startswith('="') and cell.endswith('"'):  # how exporters keep a code's leading zeros from Excel
        return cell[2:-1]
    return cell


def _sheets(data: bytes) -> list[_Reading]:
    import openpyxl  # takes longer to import than most CSV files take to read

    with _damage_explained():
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_BYTES:
            raise Refusal(f"The workbook unpacks to more than {MAX_BYTES // 2**20} MB. Split it.")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    return [partial(_sheet_records, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]


def _sheet_records(sheet: Any, glance: bool) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state a wrong size
    with _damage_explained():
        for cells in islice(sheet.iter_rows(), 1000 if glance else MAX_ROWS):
            yield [_shown(cell) for cell in cells]
        if not glance:
            _check_formulas(sheet)


def _check_formulas(sheet: Any) -> None:
    """Scripts save a formula without its result, and openpyxl gives that as it gives an empty cell."""
    from openpyxl.xml.functions import iterparse

    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag == f"{_XML}row":
                for cell in element.iterfind(f"{_XML}c[{_XML}f]"):
                    result, kind = cell.findtext(f"{_XML}v"), cell.get("t")
                    if not (result or kind == "inlineStr" or (result, kind) == ("", "str")):
                        raise Refusal(
                            f"The formula in {cell.get('r', 'one cell')} was saved without its result. Open the "
                            "workbook in a spreadsheet program and save it again."
                        )
                element.clear()


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise Refusal("The workbook is damaged or is not XLSX. Save it again as XLSX or CSV.") from error


def _shown(cell: Any) -> str:
    """A workbook's cell as the person who typed it saw it."""
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float) and not isinstance(value, bool):
        style = re.sub(r'"[^"]*"|\\.', "", cell.number_format)  # a quoted % is only a suffix
        if "%" in style:
            return f"{value * 100:.12g}%"
        return f"{value:.15g}".zfill(len(style) if set(style) == {"0"} else 0)
    return "" if value is None else composed(str(value)).strip()


def _filled(records: Iterable[list[str]]) -> Iterator[Row]:
    seen = 0
    for number, cells in enumerate(records, 1):
        if (seen := seen + len(cells)) > MAX_CELLS:
            raise Refusal(f"The table has more than {MAX_CELLS:,} cells, counting empty ones. Split it.")
        if any(cells[MAX_COLUMNS:]):
            raise Refusal(f"Row {number} has more than {MAX_COLUMNS:,} columns. Remove those that are not needed.")
        if any(cells):
            yield Row(number, cells[:MAX_COLUMNS])
