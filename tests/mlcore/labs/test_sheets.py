import csv
import datetime
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlcore.errors import Refusal
from mlcore.labs import redcap, values
from mlcore.labs.sheets import read_sheet
from mlcore.tables import read_table

TRUTH = {"P1": "72.5% whewellite, 27.5% weddellite", "P2": "100% uric acid"}
DICTIONARY = b"""Variable / Field Name,Form Name,Field Type,Field Label,"Choices, Calculations, OR Slider Labels"
nr,base,text,Number,
lat,base,radio,Side,"1, Left | 2, Right"
q1,stone,dropdown,Component 1,"1, Whewellite | 2, Calcium oxalate, dihydrate | 3, Uric acid"
q2,stone,text,Percent 1,
made,stone,checkbox,Stone composition,"1, Struvite | 2, Apatite | 3, Blorbite"
before,base,checkbox,Earlier stones,"1, Cystine"
"""


def results(text, **options):
    sheet = read_sheet(text.encode(), **options)
    assert (sheet.mapping_fault, sheet.faults) == ("", [])
    return {f"{e.patient} {e.specimen}".strip(): e.composition.text() for e in sheet.entries if e.composition}


def fault(text, **options):
    sheet = read_sheet(text.encode(), **options)
    return sheet.mapping_fault or " ".join(f"{row}: {message}" for row, message in sheet.faults)


@pytest.mark.parametrize(
    "text",
    [
        "patient,COM %,COD %,Uric acid (%),Total %,Urine oxalate\nP1,72.5,27.5,0,100,31\nP2,,-,100%,100,40\nP3,,,,,",
        "Steine 2024\n\nPatienten-Nr;Whewellit;Weddellit;Harnsäure\nP1;72,5;27,5;\nP2;n/a;;100",
        "patient,COM,COD,UA\n,%,%,%\nP1,7.25E+01,27.50000000000001,\nP2,,,100.0\nTotal,72.5,27.5,100",
        "record_id,com_pct,cod_pct,ua_pct\nP1,0.725,.275,0\nP2,0,0,1",
        "Study ID,Component 1,Percent 1,Component 2,Percent 2\nP1,COM,72.5,weddellite,27.5\nP2,UA,100,,0",
        "Patient,Component,%,Component,%\nP1,COM,72.5,COD,27.5\nP2,UA,100,None,",
        "Patient,Component 1,Component 2,Percent 2,Percent 1\nP1,COM,COD,27.5,72.5\nP2,UA,,,100",
        "patient,stone type,COM,COD,UA\nP1,calcium oxalate,72.5,27.5,\nP2,unusual,,,100",
        "patient,comp1,comp2,comp1_pct,comp2_pct\nP1,COM,COD,72.5,27.5\nP2,UA,,100,",
        "patient\tComposition\t%\nP1\tCOM\t72.5\nP2\tUA\t100\nP1\tCOD\t27.5",
        'id,patient,Report\n1,P1,"Whewellite 72,5 %\nweddellite 27,5 %"\n2,P2,100% UA\n3,P2,100% UA\n4,P3,pending',
        "patient,1st constituent,2nd constituent\nP1,72.5% COM,27.5% COD\nP2,100% UA,",
        "patient,stone type,COM,COD,UA,nidus\nP1,calcium oxalate,72.5,27.5,,no\nP2,100% UA,,,100,not observed",
    ],
)
def test_every_layout_gives_the_same_results(text):
    assert results(text) == TRUTH


def test_layers_qualifiers_and_ticks():
    assert results("patient,layer,COM,apatite\nP1,Core,,100\nP1,body,100,trace") == {
        "P1": "Nidus: 100% apatite; Body: 100% whewellite, trace apatite"
    }
    assert results("patient,nidus,COM,COD\nP1,apatite,98,<5") == {
        "P1": "Whole: 98% whewellite, <5% weddellite; Nidus: apatite"
    }
    assert results("Patient study code;2,8-DHA %\nP1;100") == {"P1": "100% 2,8-dihydroxyadenine"}
    assert results("patient,COM,COD\nP1,1,0") == {"P1": "whewellite"}
    assert results("patient,Main component,Minor component\nP1,COM,COD") == {"P1": "major whewellite, minor weddellite"}


def test_details_of_the_case_and_the_result():
    text = (
        "Patient;Résultat;Date;Labo;Méthode;Âge;IMC;Taille (cm);Densité (UH);Côté;Scope;Type surface\n"
        "P1;cystine;3 févr. 2024;North;IR;41 ans;24,5;1,2 x 0,8;1 050;Gauche;Flex;va+Vb"
    )
    [entry] = read_sheet(text.encode()).entries
    assert (entry.lab, entry.method, entry.reported_on) == ("North", "IR", datetime.date(2024, 2, 3))
    assert entry.composition.codes("surface") == "Va+Vb"
    assert list(entry.details.values()) == [41, 24.5, 12, 1050, "left", "Flex"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,report\nP1,cystine", "No column holds the patient"),
        ("patient,remark\nP1,cystine", "No column holds a composition"),
        ("patient,report,result\nP1,cystine,cystine", "could each be"),
        ("patient,component,%,%\nP1,COM,50,50", "in pairs"),
        ("patient,COM,COD\nP1,50,50\n\nP2,80,70", "4: The percentages total 150%"),
        ("patient,COM,Blorbite\nP1,60,40", "2: The column 'Blorbite' is not a known"),
        ("patient,COM,Blorbite %\nP1,99,1", "2: The column 'Blorbite %' is not a known"),
        ("patient,component,percent\nP1,blorbite,100", "2: Unknown component 'blorbite'"),
        ("patient,component,percent\nP1,,100", "no component beside it"),
        ("patient,component,percent\nP1,3,100", "data dictionary"),
        ("patient,COM,COD\nP1,100,lots", "'lots' is not an amount of weddellite"),
        ("patient,COM,COD\nP1,80,-20", "'-20' is not an amount"),
        ("patient,report\n,cystine", "2: The patient's code is missing"),
        ("patient,report\nP1,cystine\nP1,struvite", "add a 'specimen' column. (With row 3.)"),
        ("patient,report,COM\nP1,100% COD,100", "different percentages"),
        ("patient,report,date\nP1,cystine,01/02/2024", "'01/02/2024' is ambiguous"),
        ("patient,report,cystine\nP1,whewellite,yes", "names whewellite, and the columns do not"),
        ("patient,report,date\nP1,cystine,01 02 2024", "ambiguous"),
        ("patient,report,date\nP1,cystine,24-02-01", "ambiguous"),
        ("patient,report,date\nP1,cystine,March 2024", "not a whole date"),
        ("patient,report,date\nP1,cystine,31/02/2024", "not a whole date"),
        ("patient,report,daudon\nP1,,Ia", "no composition"),
        ("patient,report,age\nP1,cystine,410", "from 0 to 120"),
        ("patient,location\nP1,kidney", "'kidney' is not a stone's location. Use one of: upper calyx, "),
        ("patient,location\nP1,pelvis and ureter", "not a stone's location"),
        ("patient,stone weight\nP1,0.45", "has no unit"),
        ('patient,weight mg\nP1,"1,250"', "ambiguous"),
        ("patient,report,daudon\nP1,cystine,Vz", "not a Daudon type"),
    ],
)
def test_faults_name_the_row_and_the_cause(text, cause):
    assert cause in fault(text)


@pytest.mark.parametrize(
    ("headings", "cells", "location", "weight"),
    [
        ("Stone location;Weight (mg)", "Left lower pole;45", "lower calyx", 45),
        ("Location;Stone weight", "Mid-pole calyx;0.125 g", "middle calyx", 125),
        ("Localisation;Poids (g)", "Calice supérieur droit;1,250", "upper calyx", 1250),
        ("Steinlage;Gewicht in mg", "Nierenbecken;12,5", "renal pelvis", 12.5),
        ("stone_site;weight_g", "distal ureter;30mg", "ureter", 30),
        ("stone location;stone weight mg;weight;site", "BLADDER;9000.0;82;North", "bladder", 9000),
    ],
)
def test_a_stones_location_and_weight_as_people_write_them(headings, cells, location, weight):
    [entry] = read_sheet(f"patient;{headings}\nP1;{cells}".encode()).entries
    assert entry.details == {"location": location, "stone_weight_mg": weight}


def test_the_mapping_can_be_changed():
    chosen = {"Who": "patient", "#3": "other", "id": "ignore"}
    assert results("who,COM,Blorbite,id\nP1,60,40,9", columns=chosen) == {"P1": "60% whewellite, 40% other"}
    with pytest.raises(Refusal, match="no column 'whom'"):
        results("who\nP1", columns={"whom": "patient"})


def test_redcap_codes_repeats_and_checkboxes():
    text = (
        "nr,redcap_repeat_instrument,redcap_repeat_instance,lat,before___1,q1,q2,made___1,made___2,made___3,x_complete\n"
        "7,,,2,1,,,,,,\n7,stone,1,,,2,100,0,0,0,2\n7,stone,2,,,,,1,1,0,2\n"
    )
    assert results(text, dictionary=DICTIONARY) == {
        "7 1": "100% weddellite",
        "7 2": "apatite present, struvite present",
    }
    assert read_sheet(text.encode(), dictionary=DICTIONARY).entries[0].details == {"side": "right"}
    assert "5: The column 'Blorbite" in fault(text + "8,stone,1,,,,,1,0,1,2", dictionary=DICTIONARY)
    with pytest.raises(Refusal, match="Add the REDCap data dictionary"):
        results("record_id,composition___1\n1,1")
    labelled = (
        "Record ID,Composition (choice=Cystine),Composition (choice=Struvite),Complete?\n1,Checked,Unchecked,Done"
    )
    assert results(labelled) == {"1": "cystine"}


def test_shared_redcap_samples(shared):
    folder = shared / "formats" / "redcap"
    data, dictionary = (folder.joinpath(f"repeating-instruments-sparse_{n}.csv") for n in ("data", "dictionary"))
    table = read_table(data, key_column="record id".__eq__)
    assert (len(table.rows), len({row.cells[0] for row in table.rows})) == (9, 5)
    assert sum(bool(row.cells[redcap.instance_columns(table)[0]]) for row in table.rows) == 4
    sheet = read_sheet(data.read_bytes(), dictionary=dictionary.read_bytes())
    assert (sheet.faults, sheet.entries[0].details) == ([], {"age": 8.9})
    data, dictionary = (folder.joinpath(f"checkboxes-1_{name}.csv").read_bytes() for name in ("data", "dictionary"))
    table, _ = redcap.decode(read_table(data, key_column="record id".__eq__), redcap.read_dictionary(dictionary))
    assert (len(table.rows), table.rows[0].cells[2:6]) == (4, ["yes", "no", "no", "no"])
    assert "No column holds a composition" in read_sheet(data, dictionary=dictionary).mapping_fault


UNAMBIGUOUS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT10:00:00Z", "%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%d.%m.%Y"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.dates(datetime.date(1995, 1, 1), datetime.date(2030, 1, 1)), min_size=1, max_size=3),
    st.sampled_from([*UNAMBIGUOUS, "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y 10:00", "%d-%m-%Y", "%y-%m-%d"]),
)
def test_a_date_is_read_rightly_or_called_ambiguous(dates, spelling):
    cells = [date.strftime(spelling) for date in dates]
    try:
        assert [values.parse_date(cell, values.date_order(cells)) for cell in cells] == dates
    except Refusal as refusal:
        assert "ambiguous" in str(refusal)
        assert spelling == "%y-%m-%d" or (spelling not in UNAMBIGUOUS and all(date.day <= 12 for date in dates))


def test_the_order_of_dates_can_be_stated():
    [entry] = read_sheet(b"patient,report,date\nP1,cystine,01/02/2024", date_order="mdy").entries
    assert (entry.reported_on, values.parse_date("45323", "")) == (datetime.date(2024, 1, 2), datetime.date(2024, 2, 1))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(st.integers(1, 999), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
    st.sampled_from(["utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([[], [["Stones, by patient"], []]]),
)
def test_a_sheet_reads_the_same_however_it_is_saved(tenths, separator, point, encoding, title):
    file = io.StringIO()
    rows = [[f"é{i}", *(str(n / 10).replace(".", point) for n in (t, 1000 - t))] for i, t in enumerate(tenths)]
    csv.writer(file, delimiter=separator).writerows([*title, ["PATIENT", "Whewellit", "Harnsäure"], *rows])
    entries = read_sheet(file.getvalue().encode(encoding)).entries
    assert {entry.patient: entry.composition.shares() for entry in entries} == {
        f"é{index}": {"com": tenth / 10, "uric_acid": (1000 - tenth) / 10} for index, tenth in enumerate(tenths)
    }
