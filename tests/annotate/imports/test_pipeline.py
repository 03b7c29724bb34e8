import errno
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from annotate.cases.models import Procedure
from annotate.exports.services import export_to_folder
from annotate.imports import pipeline, uploads
from annotate.imports.models import Import
from annotate.imports.planning import Naming
from annotate.imports.services import import_path
from annotate.labs.classes import current_results, specimen_classes
from annotate.labs.models import LabResult
from annotate.labs.services import record_patient_result
from annotate.papillae.models import Papilla
from annotate.runtime import home
from annotate.studies.models import Study
from annotate.tracing.models import Assignment
from mlcore import masks
from mlcore.errors import Refusal
from mlcore.synthetic import Clip, scene, write_dataset, write_video

SMALL = {"width": 96, "height": 72}


@pytest.fixture
def run(study):
    def run(source, *, progress=lambda *_: None, label="", approve=False, name=study.slug, **naming):
        return import_path(
            source=source, study_name=name, naming=Naming(**naming), label=label, approve=approve, progress=progress
        )[0]

    return run


@pytest.fixture
def pictures(tmp_path):
    """Writes different pictures under these names, and a frames.csv if one is given."""
    seeds = iter(range(100))

    def write(*names, table="", folder="in"):
        for name in names:
            (tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(scene(next(seeds), **SMALL).picture).save(tmp_path / folder / name)
        if table:
            (tmp_path / folder / "frames.csv").write_text(table)
        return tmp_path / folder

    return write


def owners(study):
    return dict(study.recordings.values_list("source_name", "procedure__patient__code"))


def causes(owner):
    return dict(owner.outcomes.exclude(cause="").values_list("name", "cause"))


def rows_of(study):
    tables = (study.batches, study.patients, study.recordings, study.frames, study.tracings, LabResult.objects)
    return [table.count() for table in tables]


def test_a_data_set_brings_masks_views_and_lab_results_once(run, study, tmp_path):
    folder = write_dataset(tmp_path / "set", patients=2, frames=2, **SMALL)
    run(folder, label="stone", approve=True)
    assert rows_of(study) == [1, 2, 4, 4, 4, 2]
    tracing = study.tracings.ground_truth().get(frame__recording__source_name="images/p002_00.png")
    shape = tracing.head.shapes.get()
    assert (tracing.frame.patient.code, shape.label.name, shape.view) == ("p002", "stone", "surface")
    assert np.array_equal(masks.decode(shape.mask, 72, 96), scene(1, "weddellite", **SMALL).mask())
    assert sorted(known.name for known in specimen_classes(study).values()) == ["weddellite", "whewellite"]

    assert run(folder, label="stone", approve=True).summary["added"] == 0
    assert rows_of(study) == [1, 2, 4, 4, 4, 2]
    again = run(shutil.copytree(folder, tmp_path / "copy"), label="stone", approve=True)
    assert rows_of(study)[1:] == [2, 4, 4, 4, 2]
    assert set(again.outcomes.values_list("state", flat=True)) == {"present"}


@pytest.mark.parametrize(("format_", "start"), [("masks", ""), ("coco", "annotations.json")])
def test_an_export_reads_back_into_another_study_and_adds_nothing_to_its_own(run, study, tmp_path, format_, start):
    def contents(study):
        patient, result = "frame__patient__", "frame__recording__procedure__specimens__lab_results__"
        facts = (f"{patient}code", f"{patient}split", f"{result}parts", "head__shapes__mask", "head__shapes__view")
        return list(study.tracings.ground_truth().order_by("frame__pixel_hash").values_list(*facts))

    run(write_dataset(tmp_path / "set", patients=4, frames=1, kinds=["cystine"], **SMALL), label="stone", approve=True)
    export_to_folder(study=study, format=format_, source_names=False, target=tmp_path / "out", progress=lambda *_: None)
    assert not causes(run(tmp_path / "out" / start, name="other", approve=True))
    assert contents(Study.objects.get(slug="other")) == contents(study) != []
    before = rows_of(study)
    assert not causes(run(tmp_path / "out" / start, approve=True))
    assert rows_of(study)[1:] == before[1:]


def test_nothing_is_released_or_approved_unasked(run, study, tmp_path):
    owner = run(write_dataset(tmp_path, patients=1, frames=1, **SMALL), label="stone")
    assert owner.summary["annotations"]["state"] == "waiting"
    assert (study.frames.count(), study.frames.released().count(), study.tracings.count()) == (1, 0, 0)
    run(tmp_path, label="stone", approve=True)
    assert (study.batches.count(), study.frames.released().count(), study.tracings.approved().count()) == (1, 1, 1)


def test_splits_are_balanced_within_each_class(run, study, tmp_path):
    write_dataset(tmp_path, patients=14, frames=1, kinds=["cystine", "brushite"], width=48, height=48)
    shutil.rmtree(tmp_path / "masks")
    run(tmp_path)
    for kind in ("cystine", "brushite"):
        splits = Counter(study.patients.filter(stratum=kind).values_list("split", flat=True))
        assert splits == {"train": 5, "validation": 1, "test": 1}


def test_bad_files_fail_alone_and_leave_no_patient(run, study, pictures):
    table = "file,patient\ngood.png,p1\nclip.mp4,p1\ncut.png,p2\ntwin.bmp,p3\nlost.png,p4\nempty.mp4,p5"
    folder = pictures("good.png", "cut.png", "unlisted.png", table=table)
    write_video(folder / "clip.mp4", Clip(50, **SMALL), seconds=1)
    (folder / "cut.png").write_bytes((folder / "cut.png").read_bytes()[:900])
    Image.open(folder / "good.png").save(folder / "twin.bmp")
    (folder / "empty.mp4").touch()
    (folder / "notes.docx").write_bytes(b"words")
    failed = causes(run(folder))
    assert owners(study) == {"clip.mp4": "p1", "good.png": "p1"}
    assert study.patients.count() == 1
    expected = {"twin.bmp": "under patient p1", "lost.png": "row 6", "unlisted.png": "No patient", "empty.mp4": "empty"}
    assert set(failed) == {*expected, "cut.png", "notes.docx"}
    assert all(words in failed[name] for name, words in expected.items())


@pytest.mark.parametrize(
    ("table", "naming", "cause"),
    [
        ("", {}, "Say whose these files are"),
        ("file,view\na.png,surface", {}, "names no patient"),
        ("file,patient\na.png,p1", {"patient": "p2"}, "another patient than p2"),
        ("", {"patient_folders": "codes"}, "no file lies in a folder"),
        ("", {"patient": "p1", "patient_folders": "codes"}, "either"),
        ("", {"patient_prefix": True}, "No file's name gives a patient"),
        ("", {"patient": "p" * 65}, "--patient: .* at most 64"),
    ],
)
def test_patients_are_never_invented(run, pictures, table, naming, cause):
    with pytest.raises(Refusal, match=cause):
        run(pictures("a.png", table=table), name="new", **naming)
    assert not Study.objects.filter(slug="new").exists()


def test_folders_may_be_study_codes(run, study, pictures):
    folder = pictures("K1/a.png", "K1/later/b.png", "K2/a.png", "loose.png")
    shutil.make_archive(folder / "K2", "zip", folder, "K2")
    shutil.rmtree(folder / "K2")
    assert list(causes(run(folder, patient_folders="codes"))) == ["loose.png"]
    assert owners(study) == {"K1/a.png": "K1", "K1/later/b.png": "K1", "K2.zip/a.png": "K2"}


def test_names_may_start_with_study_codes(run, study, pictures):
    strays = ["IMG_0001.png", "20240301_1015.png", "01-03-2024_1.png", "VID20240301_1.png", "1.3.24 a.png", "K3.png"]
    folder = pictures("s021_00.png", "day 2/S021_01.png", "P-017 left.png", "2024-0112_1.png", *strays)
    assert set(causes(run(folder, patient_prefix=True))) == set(strays)
    codes = {"s021_00.png": "S021", "day 2/S021_01.png": "S021", "P-017 left.png": "P-017"}
    assert owners(study) == codes | {"2024-0112_1.png": "2024-0112"}


def test_case_1_of_another_day_is_not_taken_for_the_same_patient(run, study, pictures):
    run(pictures("Case 1/a.png"), patient_folders="private")
    failed = causes(run(pictures("case 1/a.png", "Case 2/a.png", folder="next day"), patient_folders="private"))
    assert list(failed) == ["case 1/a.png"] and owners(study)["Case 1/a.png"] in failed["case 1/a.png"]
    assert not causes(run(pictures("Case 1/b.png"), patient_folders="private"))
    assert sorted(patient.frames.count() for patient in study.patients.all()) == [1, 2]


def test_grades_come_in_go_out_and_are_never_replaced(run, study, pictures, tmp_path):
    def grades(study):
        return dict(Papilla.objects.filter(procedure__patient__study=study).values_list("pole", "grades"))

    head = "file,patient,kidney,pole,grade_Pitting,Grade plugs\n"
    folder = pictures("a.png", "b.png", table=f"{head}a.png,p1,L,upper,none,1.0\nb.png,p1,L,lower,marked,NA")
    for name in "ab":
        Image.new("L", (SMALL["width"], SMALL["height"]), 255).save(folder / f"{name}_mask.png")
    assert not causes(run(folder, label="papilla", approve=True))
    expected = {"upper": {"Pitting": "none", "plugs": "1"}, "lower": {"Pitting": "marked"}}
    assert grades(study) == expected
    export_to_folder(study=study, format="coco", source_names=False, target=tmp_path / "out", progress=lambda *_: None)
    assert not causes(run(tmp_path / "out", name="other", approve=True))
    assert grades(Study.objects.get(slug="other")) == expected

    left_out = causes(run(pictures(table=f"{head}a.png,p1,L,upper,MARKED,\nb.png,p1,L,lower,mraked,")))
    assert 'already has "none"' in left_out["frames.csv, row 2"]
    assert "one of marked, none" in left_out["frames.csv, row 3"]
    assert grades(study) == expected


def test_a_minus_is_a_grade_and_no_missing_value(run, study, pictures):
    table = "file,patient,kidney,pole,grade_Pits\na.png,p1,L,upper,+\nb.png,p1,L,mid,-\nc.png,p1,L,lower,unknown"
    assert not causes(run(pictures("a.png", "b.png", "c.png", table=table)))
    graded = dict(Papilla.objects.values_list("pole", "grades__Pits"))
    assert graded == {"upper": "+", "middle": "-", "lower": "unknown"}


def test_a_repeated_row_with_no_number_is_the_same_papilla_and_still_gets_queued(run, study, pictures, monkeypatch):
    folder = pictures("a.png", table="file,patient,kidney,pole\na.png,p1,L,upper")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(pipeline, "send_untraced", lambda *_: 1 / 0)
        run(folder)
    assert not causes(run(folder))
    assert (Papilla.objects.count(), Assignment.objects.count()) == (1, 1)


def test_one_folder_round_the_patients_is_not_taken_for_a_patient(run, pictures):
    with pytest.raises(Refusal, match="Everything lies in 'all'"):
        run(pictures("all/K1/a.png", "all/K2/a.png"), patient_folders="private")


def test_a_private_import_that_is_given_up_still_lends_its_codes(run, study, pictures):
    run(pictures("MRN 123/a.png"), patient_folders="private")
    Import.objects.update(summary=None, fingerprint="")
    uploads.discard(Import.objects.get(batch__study=study))
    assert Import.objects.get(batch__study=study).state == "unfinished"
    run(pictures("MRN 123/b.png", folder="next"), patient_folders="private")
    assert [patient.frames.count() for patient in study.patients.all()] == [2]


def test_private_folders_keep_their_new_codes_from_one_import_to_the_next(run, study, pictures):
    run(pictures("MRN 123/a.png", "MRN 456/a.png"), patient_folders="private")
    run(pictures("mrn 123/b.png", folder="next"), patient_folders="private")
    codes = owners(study)
    assert codes["MRN 123/a.png"] == codes["mrn 123/b.png"] != codes["MRN 456/a.png"]
    assert all(code.startswith("P-") for code in codes.values())


def test_rows_name_procedures_and_specimens(run, study, pictures):
    table = (
        "file,patient,split,side,specimen,composition\n"
        'a.png,p1,test,left,upper,"80% whewellite, 20% weddellite"\nb.png,p1,,left,lower,cystine\nc.png,p1,,R,,struvite'
    )
    assert not causes(run(pictures("a.png", "b.png", "c.png", table=table)))
    assert study.patients.get().split == "test"
    assert sorted(Procedure.objects.values_list("side", flat=True)) == ["left", "right"]
    classes = specimen_classes(study)
    linked = study.recordings.exclude(specimen=None)
    assert {row.source_name: classes[row.specimen_id].name for row in linked} == {
        "a.png": "whewellite",
        "b.png": "cystine",
    }
    assert len(classes) == 3


def test_a_doubtful_composition_is_left_out_by_row(run, study, pictures):
    run(pictures("d.png", folder="first"), patient="p3")
    record_patient_result(patient=study.patients.get(), user=None, text="90% brushite, 10% apatite")
    table = "file,patient,composition\na.png,p1,cystine\nb.png,p1,struvite\nc.png,p2,granite\ne.png,p3,cystine"
    left_out = causes(run(pictures("a.png", "b.png", "c.png", "e.png", table=table)))
    assert "row 3 gives the same stone another" in left_out["frames.csv, row 2"]
    assert "granite" in left_out["frames.csv, row 4"]
    assert "already has a different lab result" in left_out["frames.csv, row 5"]
    assert [result.text for result in current_results(study)] == ["90% brushite, 10% apatite"]
    assert study.recordings.count() == 5


def test_a_full_disk_stops_the_import_and_a_second_run_finishes_it(run, study, pictures, monkeypatch):
    folder = pictures("a.png", "b.png", table="file,patient\na.png,p1\nb.png,p2")
    real = pipeline.take_in_placed

    def fill_disk(**arguments):
        if arguments["name"] == "b.png":
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(**arguments)

    with monkeypatch.context() as patch, pytest.raises(Refusal, match="disk is full"):
        patch.setattr(pipeline, "take_in_placed", fill_disk)
        run(folder)
    assert rows_of(study)[:3] == [1, 1, 1]
    assert list(run(folder).outcomes.values_list("state", flat=True)) == ["added", "added"]
    assert rows_of(study)[:3] == [1, 2, 2]
    assert not list(home.folder("import-scratch").iterdir())


def test_a_decoders_crash_fails_one_file_and_logs_no_name(run, pictures, monkeypatch, caplog):
    def crash(**arguments):
        raise IndexError(arguments["name"])

    monkeypatch.setattr(pipeline, "take_in_placed", crash)
    assert causes(run(pictures("MRN123.png"), patient="p1")) == {
        "MRN123.png": "The file could not be read (IndexError)."
    }
    assert "IndexError" in caplog.text and "MRN123" not in caplog.text


def test_a_folder_of_masks_finds_pictures_imported_before(run, study, tmp_path):
    write_dataset(tmp_path, patients=1, frames=2, **SMALL)
    run(tmp_path / "images", patient="p1")
    run(tmp_path / "masks", label="stone", approve=True)
    assert (study.recordings.count(), study.tracings.approved().count()) == (2, 2)


def test_an_analyze_header_brings_its_pixels(run, study, shared):
    assert not causes(run(shared / "formats/analyze75/bigendian.hdr", patient="p1"))
    assert study.frames.count() == 8


def test_an_export_imported_into_its_own_study_adds_no_specimens(run, pictures, study, tmp_path):
    folder = pictures("a.png", "b.png", table="file,patient,specimen,composition\na.png,p1,x,COM\nb.png,p1,y,UA")
    for name in "ab":
        Image.new("L", (SMALL["width"], SMALL["height"]), 255).save(folder / f"{name}_mask.png")
    run(folder, label="stone", approve=True)
    export_to_folder(study=study, format="coco", source_names=False, target=tmp_path / "out", progress=lambda *_: None)
    assert not causes(run(tmp_path / "out", approve=True))
    assert sorted(current_results(study).values_list("specimen__name", flat=True)) == ["x", "y"]
