import datetime
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlcore import tables
from mlcore.errors import Refusal


def read(data, **options):
    return tables.read_table(data, key_column=lambda key: key == "patient", **options)


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("separator", ";\t|")
@pytest.mark.parametrize("words", ["Harnsäure 72,5 %, Spuren, Größe", "monohydraté", "“cœur” à 5 µm"])
def test_short_files_keep_their_words(encoding, separator, words):
    table = read(f"Patient{separator}Report\r\nP1{separator}{words}\r\n".encode(encoding))
    assert (table.header, table.rows) == (["Patient", "Report"], [(2, ["P1", words])])


def test_titles_empty_rows_and_repeated_headers_are_passed_over_and_rows_keep_their_numbers():
    table = read(b'Stones, 2024, by patient, all\n\n PATIENT ;note\n;\nP1;"a;\nb"\n PATIENT ;note\n="007"\n')
    assert table.rows == [(5, ["P1", "a;\nb"]), (7, ["007", ""])]
    assert (table.column("code", "Patient"), table.column("file")) == (0, None)


def test_accents_that_macos_stores_apart_are_joined():
    book = openpyxl.Workbook()
    for row in (["patient"], ["Zu\u0308rich"]):
        book.active.append(row)
    assert read(saved(book)).rows == read("patient\nZu\u0308rich".encode()).rows == [(2, ["Z\xfcrich"])]


def test_a_workbook_reads_as_it_looks():
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet()
    for row in [["Stones"], [], ["patient", "COM", "COD", "date"], [7, 0.57, 43, datetime.date(2024, 2, 1)]]:
        sheet.append(row)
    sheet["A4"].number_format, sheet["B4"].number_format, sheet["C4"].number_format = "000", "0%", '0"%"'
    assert read(saved(book)).rows == [(4, ["007", "57%", "43", "2024-02-01"])]
    book.copy_worksheet(sheet)
    with pytest.raises(Refusal, match="Several sheets"):
        read(saved(book))


def with_formula(cell):
    """A workbook whose B2 is this XML, behind a cover sheet with a formula that has no result."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["=1+1"])
    sheet = book.create_sheet()
    sheet.append(["patient", "COM"])
    sheet.append([1, 2])
    with zipfile.ZipFile(io.BytesIO(saved(book))) as before, zipfile.ZipFile(file, "w") as after:
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(b'<c r="B2" t="n"><v>2</v></c>', cell.encode()))
    return file.getvalue()


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ('<c r="B2"><f>1-1</f><v>0</v></c>', "0"),
        ('<c r="B2" t="str"><f>""</f><v></v></c>', ""),
        ('<c r="B2" s="0"/>', ""),
    ],
)
def test_a_formula_reads_as_its_saved_result(cell, shown):
    assert read(with_formula(cell)).rows == [(2, ["1", shown])]


@pytest.mark.parametrize("cell", ['<c r="B2"><f>100-20</f><v/></c>', '<c r="B2" t="str"><f>100-20</f></c>'])
def test_a_formula_without_its_result_is_not_taken_for_an_empty_cell(cell):
    with pytest.raises(Refusal, match="formula in B2 was saved without its result"):
        read(with_formula(cell))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"patient,com\nP1,72,5\n", "Row 2 has more cells"),
        (b'patient,report\nP1,"open\nP2,x\n', "Row 2 has a stray or unclosed"),
        (b"PK\x03\x04broken", "damaged"),
        (bytes(range(32)) * 40, "not a table"),
        (b"patient\n1\n2\n3\n", "more than 2 rows"),
        (b"patient" + b",x" * 3000, "columns"),
    ],
)
def test_refusals_name_the_cause(data, cause):
    with pytest.raises(Refusal, match=cause):
        read(data, max_rows=2)


def test_a_workbook_is_measured_unpacked(monkeypatch):
    data = saved(openpyxl.Workbook())
    monkeypatch.setattr(tables, "MAX_BYTES", len(data) + 1)
    with pytest.raises(Refusal, match="unpacks"):
        read(data)


def test_two_columns_of_one_name_are_not_chosen_between():
    with pytest.raises(Refusal, match="Two columns"):
        read(b"patient,Patient\n1,2\n").column("patient")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("=+-@'\",;\t\n é1a", max_size=6).map(str.strip), min_size=1, max_size=5))
def test_written_text_is_never_a_formula_and_reads_back(cells):
    file = io.StringIO(newline="")
    tables.write_csv(file, ["patient", "text", "number"], [["p", cell, -1] for cell in cells])
    assert not any(row[1].startswith(tuple("=+-@")) for row in tables.csv.reader(io.StringIO(file.getvalue())))
    assert [row.cells for row in read(file.getvalue().encode()).rows] == [["p", cell, "-1"] for cell in cells]
