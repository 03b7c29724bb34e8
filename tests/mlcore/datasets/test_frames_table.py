import pytest

from mlcore.datasets.frames_table import Case, read_listing
from mlcore.errors import Refusal

FILES = ["set/images/a.png", "set/images/day 2/B.jpg", "set/images/x/c.png", "set/images/y/c.png", "other/a.png"]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "frames.csv").write_bytes(text.encode(encoding))
        return read_listing({"set/frames.csv": tmp_path / "frames.csv"}, FILES)

    return read


@pytest.mark.parametrize(
    "written",
    ["day 2/B.jpg", "images/day 2/B.jpg", "B.jpg", "b.JPG", "B", ".\\images\\day 2\\B.jpg", "D:\\images\\day 2\\B.jpg"],
)
def test_a_file_is_found_as_people_write_it(read, written):
    assert read(f"file,patient\n{written},p1").cases == {"set/images/day 2/B.jpg": Case("p1")}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_spreadsheets_table_reads_as_the_clean_one(read, encoding):
    text = "Études;;;\r\n\r\nPatient_ID;File Name;Split;View\r\n007 ;a.png;Val;Section\r\n;;;\r\n"
    assert read(text, encoding).cases == {"set/images/a.png": Case("007", "validation", view="section")}


def test_a_code_written_as_a_float_is_the_code_that_a_lab_sheet_reads(read):
    assert read("file,patient\na.png,12.0").cases == {"set/images/a.png": Case("12")}


def test_one_row_gives_the_patients_split(read):
    cases = read("file,patient,split\na.png,p1,\nB.jpg,P1,test").cases
    assert [case.split for case in cases.values()] == ["test", "test"]


def test_a_missing_value_is_not_a_patient(read):
    assert read("file,patient,split\na.png,NA,#N/A").cases == {"set/images/a.png": Case()}


@pytest.mark.parametrize("written", ["Surface.", "\uff53urface"])
def test_the_view_is_passed_on_in_its_plain_form(read, written):
    assert read(f"file,view\na.png,{written}").cases["set/images/a.png"].cells["view"] == "surface"


def test_an_unknown_view_is_left_out_and_named_once(read):
    listing = read("file,patient,view\na.png,p1,oblique\nB,p1,oblique")
    assert list(listing.cases.values()) == [Case("p1"), Case("p1")]
    [(cause, row)] = listing.left_out.items()
    assert "view 'oblique' was left out" in cause and row == "set/frames.csv, row 2"


def test_a_row_without_its_file_is_reported(read):
    listing = read("file,patient\na.png,p1\nlost.png,p1")
    assert listing.missing == {"lost.png": "set/frames.csv, row 3 names this file, but it is not there."}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,patient\nc.png,p1", "row 2: 'c.png' could be set/images/x/c.png or set/images/y/c.png"),
        ("file,patient\na.png,p1\nA,p2", "row 2 and set/frames.csv, row 3 say different things"),
        ("file,patient,split\na.png,p1,test\nB,p1,train", "A patient has one split"),
        ("file,patient,split\na.png,p1,holdout", "Row 2 has the split 'holdout'"),
        ("picture,patient\na.png,p1", "no column named 'file'"),
        ("file,patient\n,p1", "Row 2 names no file"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(Refusal, match=cause):
        read(text)


@pytest.mark.parametrize("code", ["#REF!", "#WERT!", "#NAME?", "#NV", "1.23457E+11"])
def test_a_code_that_a_spreadsheet_spoilt_does_not_join_patients(read, code):
    with pytest.raises(Refusal, match=r"Row 2 .* spoilt"):
        read(f"file,patient\na.png,{code}\nB,{code}")


def test_every_side_that_an_export_writes_is_read(read):
    listing = read("file,patient,side\na.png,#12,both\nB,1E5,links")
    assert list(listing.cases.values()) == [Case("#12", side="both"), Case("1E5", side="left")]
