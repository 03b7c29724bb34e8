import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from annotate.cases.models import Patient, Procedure, Specimen
from annotate.labs.case_columns import SPECIMEN_COLUMNS, Cases
from annotate.labs.classes import current_results
from annotate.labs.models import LabResult
from annotate.labs.services import record_result, sheets
from annotate.labs.services.results import specimen_for
from tests import factories

SHEET = "patient,COM,UA,age,side,density\nP-001,100,,41,left,900\np-002,30,70,,,\nP-003,,,63,,\n"


def load(study, text, **options):
    return sheets.import_sheet(study=study, user=None, data=text.encode(), **{"write": True} | options)


def actions(outcome):
    assert outcome.faults == []
    return [match.action for match in outcome.matches]


def stored(study):
    results = current_results(study).select_related("specimen__procedure__patient")
    return {f"{r.specimen.procedure.patient.code} {r.specimen.name}".strip(): r.composition.text() for r in results}


def test_a_preview_writes_nothing_and_twice_adds_nothing(study, specimen):
    assert actions(load(study, SHEET, write=False)) == ["new", "new", "details"]
    assert (stored(study), Procedure.objects.count()) == ({}, 1)
    load(study, SHEET)
    assert stored(study) == {"P-001": "100% whewellite", "P-002": "70% uric acid, 30% whewellite"}
    specimen.refresh_from_db()
    assert (specimen.procedure.age, specimen.procedure.side, specimen.density_hu) == (41, "left", 900)
    assert actions(load(study, SHEET)) == ["unchanged"] * 3
    assert (LabResult.objects.count(), Specimen.objects.count(), Procedure.objects.count()) == (2, 2, 3)


def test_the_preview_accounts_for_every_row_under_the_studys_own_codes(study, patients):
    text = "patient,Collection date,Date received,report\np-001,2024-01-20,2024-02-01,COM\nP-002,,,pending\nX,,,UA"
    outcome = load(study, text, write=False)
    assert outcome.summary() == "1 new result. 1 row has no result yet. 1 row has a fault."
    assert [(row["patient"], str(row["reported_on"])) for row in outcome.as_data()["rows"]] == [("P-001", "2024-02-01")]


def test_a_new_sheet_corrects_and_an_old_one_does_not_undo_it(study, patients):
    load(study, SHEET)
    assert actions(load(study, "patient,report\nP-001,cystine")) == ["corrected"]
    assert actions(load(study, SHEET))[0] == "outdated"
    load(study, "patient,cystine,lab\nP-001,yes,North")
    result = current_results(study).get(lab="North")
    assert (result.text, result.specimen.lab_results.count()) == ("cystine", 3)


def test_one_fault_keeps_the_sheet_out_unless_it_is_skipped(study, patients):
    text = "patient,report\nP-001,cystine\np2,struvite\nP-003,80% COM 70% COD\nP-009,cystine"
    outcome = load(study, text)
    assert [fault.row for fault in outcome.faults] == [3, 4, 5]
    assert "no patient 'p2'. If it is 'P-002'" in outcome.obstacle()
    assert (outcome.written, Procedure.objects.count()) == (False, 0)
    load(study, text, skip_faults=True)
    assert (stored(study), Patient.objects.count()) == ({"P-001": "cystine"}, 3)


def test_a_failure_halfway_leaves_nothing(study, patients, monkeypatch):
    monkeypatch.setattr(sheets.audit, "record", None)
    with pytest.raises(TypeError):
        load(study, SHEET)
    assert (LabResult.objects.count(), Procedure.objects.count()) == (0, 0)


def test_the_labs_number_finds_the_filmed_stone_and_a_second_number_is_a_second_stone(study, specimen):
    load(study, "patient,specimen,report\nP-001,A17,cystine")
    assert LabResult.objects.get().specimen == specimen
    load(study, "patient,specimen,report\nP-001,B4,struvite")
    assert actions(load(study, "patient,specimen,report\nP-001,a17,brushite\nP-001,B4,struvite"))[0] == "corrected"
    assert stored(study) == {"P-001": "brushite", "P-001 B4": "struvite"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("patient,specimen,report\nP-001,A17,cystine", "a correction or a second stone"),
        ("patient,report\nP-002,cystine", "2 specimens ('a', 'b')"),
        ("patient,procedure,report\nP-002,June,cystine", "no procedure 'June', only 'May'"),
        ("patient,report\nP-003,cystine\np-003,struvite", "Row 2 gives the same specimen another result"),
        ("patient,specimen,report,age\nP-002,a,cystine,40\nP-002,b,cystine,50", "same procedure another age"),
    ],
)
def test_the_specimen_is_never_guessed(study, patients, specimen, text, cause):
    record_result(specimen=specimen, user=None, text="100% COM")
    for name in "ab":
        specimen_for(patient=patients[1], procedure="May", name=name)
    assert cause in load(study, text).obstacle()


def test_queries_do_not_grow_with_rows(study, django_assert_max_num_queries):
    Patient.objects.bulk_create(Patient(study=study, code=str(n), split="train") for n in range(60))
    for mineral in ("cystine", "struvite"):
        with django_assert_max_num_queries(13):
            load(study, "patient,report,bmi\n" + "".join(f"{n},{mineral},{20 + len(mineral)}\n" for n in range(60)))
    assert list(stored(study).values()) == ["struvite"] * 60
    assert set(Procedure.objects.values_list("bmi", flat=True)) == {28}


def test_the_api_previews_maps_and_imports(client, study, reviewer, patients):
    client.force_login(reviewer)

    def send(**options):
        file = SimpleUploadedFile("s.csv", "Wer;Harnsäure\nP-001;100".encode("cp1252"))
        return client.post(reverse("api:lab-sheet", args=[study.slug]), {"sheet": file, **options})

    assert "No column holds the patient" in send(write=True).json()["detail"]
    assert send(column="Wer=patient").json()["rows"][0]["class"] == "uric acid"
    assert stored(study) == {}
    assert send(column="Wer=patient", write=True).json()["counts"]["new"] == 1
    assert stored(study) == {"P-001": "100% uric acid"}


def test_the_page_imports_only_the_file_that_it_previewed(client, study, reviewer, patients):
    client.force_login(reviewer)
    fields = {"sheet": SimpleUploadedFile("s.csv", SHEET.encode()), "import": "all", "digest": "old", "#1": "ignore"}
    assert "Import 3 rows" in client.post(reverse("lab-sheet", args=[study.slug]), fields).text
    assert stored(study) == {}


def test_the_command(command, tmp_path):
    parsed = command("labs", "parse", "Whewellite 72,5 %, carbapatite 27,5 %, trace struvite", "--json")
    assert json.loads(parsed.stdout)["components"] == {"com": 72.5, "carbonate_apatite": 27.5, "struvite": None}
    study = factories.study()
    Patient.objects.create(study=study, code="P-001", split="train")
    file = tmp_path / "sheet.csv"
    file.write_text("patient,report\nP-001,cystine\nP-002,cystine")
    refused = command("labs", "import", file, "--study", study.slug)
    [line] = refused.stderr.splitlines()
    assert (refused.returncode, stored(study)) == (1, {})
    assert "Row 3: The study has no patient 'P-002'" in line
    done = command("labs", "import", file, "--study", study.slug, "--skip-faults", "--json")
    assert (done.returncode, json.loads(done.stdout)["written"], stored(study)) == (0, True, {"P-001": "cystine"})


@pytest.mark.parametrize("location", Specimen.Location.values)
def test_location_and_weight_go_from_a_sheet_to_an_export(study, specimen, location):
    load(study, f"patient,COM,location,weight (g)\nP-001,100,{location},0.045")
    [row] = Cases(study, source_names=False).lab_results()
    exported = {column: row[column] for column in SPECIMEN_COLUMNS}
    assert (exported["stone location"], exported["stone weight mg"]) == (location, 45)
