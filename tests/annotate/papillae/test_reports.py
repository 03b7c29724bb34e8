import csv
import io
import json

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from PIL import Image

from annotate.exports.services import export_to_folder
from annotate.imports.annotations.models import AnnotationSet
from annotate.imports.annotations.services import _accept
from annotate.imports.planning import Naming
from annotate.imports.services import import_path
from annotate.labs.blinding import disclose
from annotate.labs.services import record_patient_result
from annotate.review.services import decisions
from annotate.studies.models import Study
from annotate.studies.services import change_label
from annotate.tracing.models import Assignment
from tests import factories
from tests.annotation_files import object_map


@pytest.fixture
def patient(study, tracer, marked, shapes):
    """Approved: 10% and 0% in the left upper pole, and 2% with plugs untraced in the lower. The others do not count."""
    (_, a), (_, b), (_, c), (_, d), (_, e) = (marked(f"left {pole}") for pole in ("upper", "upper", *["lower"] * 3))
    marked("right upper", not_seen=True)
    factories.approved(a, shapes(a, 10, plug=True))
    factories.approved(b, [factories.shape(b, (0, 0, 60, 40), label="papilla")])
    factories.approved(c, shapes(c, 2), [label.pk for label in study.labels.filter(part__in=["papilla", "plaque"])])
    factories.submitted(d, tracer, shapes(d, 30))
    factories.approved(e, [])
    return a.patient


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_only_approved_tracings_count_at_every_level(client, study, reviewer, admin, patient, coverage):
    change_label(label=study.labels.get(name="plaque"), by=admin, name="Randall")
    found = coverage(patient)
    plaque, plug = found["measured"]["plaque"], found["measured"]["plug"]
    assert (plaque["papillae"], plaque["mean_percent"], plaque["count"]) == (3, 4, 2)
    assert plaque["pooled_percent"] == pytest.approx(100 * 120 / 4400)
    assert (plug["papillae"], plug["mean_percent"], found["measured"]["high_plaque"]) == (2, 0.5, False)
    right, left = found["kidneys"]
    upper, middle, lower = left["poles"]
    assert (right["state"], right["measured"], middle["state"]) == ("not_seen", None, "not_seen")
    assert (upper["measured"]["plaque"]["mean_percent"], upper["measured"]["high_plaque"]) == (5, True)
    assert [each["state"] for each in lower["papillae"]] == ["measured", "in_review", "not_seen"]
    assert (lower["measured"]["plug"], upper["papillae"][0]["sizes"]) == (None, {"plaque": [100], "plug": [10]})

    table = rows_of(client.get(f"/api/studies/{study.slug}/coverage/csv/?level=papilla").text)
    assert [row["plaque_mean_percent"] for row in table] == ["", "10.0", "0.0", "2.0", "", ""]
    assert [row["plug_pixels"] for row in table] == ["", "10", "0", "", "", ""]

    Study.objects.update(high_plaque_percent=4)
    assert coverage(patient)["measured"]["high_plaque"]
    decisions.reopen(frame=patient.frames.order_by("pk").first(), reviewer=reviewer)
    assert coverage(patient)["measured"]["plaque"]["mean_percent"] == 1
    study.recordings.update(confirmed_at=None)
    assert coverage(patient)["measured"] is None


def test_a_pole_that_was_mapped_twice_counts_once_for_the_patient(client, study, marked, shapes, coverage):
    for name, places, percent in (("first", ["upper", "lower"], 2), ("second", ["upper", "upper", "lower"], 8)):
        for pole in places:
            _, frame = marked(f"left {pole}")
            factories.approved(frame, shapes(frame, percent))
        frame.patient.procedures.filter(name="").update(name=name)
    found = coverage(frame.patient)
    # The fuller mapping of the upper pole, and the first of the lower.
    assert (found["measured"]["papillae"], found["measured"]["plaque"]["mean_percent"]) == (3, 6)
    assert [kidney["measured"]["plaque"]["mean_percent"] for kidney in found["kidneys"][1:]] == [2, 8]
    table = rows_of(client.get(f"/api/studies/{study.slug}/coverage/csv/?level=papilla").text)
    assert [row["repeat"] for row in table] == ["yes", "no", "no", "no", "yes"]
    page = client.get(f"/studies/{study.slug}/papillae/patients/{frame.patient_id}/").text
    assert "3 of 3" in page and "mapped more than once" in page


def test_a_frame_that_shows_two_papillae_alike_measures_neither(marked, coverage):
    _, frame = marked()
    boxes = (0, 0, 20, 20), (30, 0, 55, 20)
    factories.approved(frame, [factories.shape(frame, box, label="papilla", number=box[2]) for box in boxes])
    found = coverage(frame.patient)
    assert (found["measured"], found["kidneys"][1]["poles"][0]["papillae"][0]["state"]) == (None, "two_papillae")


def test_lab_results_show_only_once_they_are_open(client, study, tracer, reviewer, patient):
    result = record_patient_result(patient=patient, user=None, text="100% xanthine")
    pages = [f"/studies/{study.slug}/papillae/{rest}" for rest in ("", "composition/", f"patients/{patient.pk}/")]
    pages += [f"/api/studies/{study.slug}/coverage/{rest}" for rest in ("", "csv/")]
    client.force_login(reviewer)
    assert not any("xanthine" in client.get(page).text.lower() for page in pages)
    disclose([result.specimen_id], reviewer, "waived")
    assert all("xanthine" in client.get(page).text.lower() for page in pages)
    plaque = json.loads(client.get(pages[1]).context["charts"][0].json)
    assert (plaque["x_names"], plaque["series"][0]["points"][0]["y"]) == (["xanthine"], 4)
    client.force_login(tracer)
    assert "4.00" not in client.get(pages[0]).text


def test_queries_do_not_grow_with_papillae(client, study, reviewer, marked, shapes):
    def queries_after_adding(code):
        for place in ("left upper", "right lower"):
            frame = marked(place, patient=code)[1]
            factories.approved(frame, shapes(frame, 3))
        record_patient_result(patient=frame.patient, user=None, text="cystine")
        with CaptureQueriesContext(connection) as queries:
            for page in ("/studies/{}/papillae/", "/studies/{}/papillae/composition/", "/api/studies/{}/coverage/csv/"):
                assert client.get(page.format(study.slug)).status_code == 200
        return len(queries)

    client.force_login(reviewer)
    assert queries_after_adding("a") >= queries_after_adding("b") == queries_after_adding("c")


def bring(folder, name):
    """The study, and all that the import left out."""
    options = {"naming": Naming(), "label": "", "approve": True, "progress": lambda *_: None}
    owner, summary = import_path(source=folder, study_name=name, **options)
    # Object maps on PNG pictures wait for the preview.
    staged = AnnotationSet.objects.get(batch=summary["annotations"]["id"])
    accepted = _accept(staged.pk, approve=True, previewed=True, user=None, progress=lambda *_: None)
    causes = [*owner.outcomes.values_list("cause", flat=True), *accepted.left_out.values_list("cause", flat=True)]
    return owner.batch.study, "".join(causes)


def test_an_export_carries_papillae_and_imports_again(study, patient, coverage, reviewer, tmp_path):
    export_to_folder(study=study, format="masks", source_names=False, target=tmp_path, progress=lambda *_: None)
    whole = rows_of((tmp_path / "papillae.csv").read_text())[0]
    assert (whole["level"], whole["plaque_mean_percent"], "class" in whole) == ("patient", "4.0", False)
    again, left_out = bring(tmp_path, "again")
    again.memberships.create(user=reviewer, role=2)
    assert not left_out
    assert coverage(again.patients.get())["measured"] == coverage(patient)["measured"]


def test_an_import_queues_the_papillae_that_came_without_a_mask_and_reads_na_as_nothing(db, tmp_path):
    rows = {"traced": "L,upper,1", "bare": "L,upper,NA", "stone": "NA,NA,NA"}
    for seed, name in enumerate(rows):
        picture = np.random.default_rng(seed).integers(60, 256, (48, 64, 3), np.uint8)
        Image.fromarray(picture).save(tmp_path / f"{name}.png")
    (tmp_path / "traced.obj").write_bytes(object_map(np.tri(48, 64, dtype=np.uint8)[None], ["Original", "papilla"]))
    lines = ["file,patient,kidney,pole,papilla", *(f"{name}.png,K1,{place}" for name, place in rows.items())]
    (tmp_path / "frames.csv").write_text("\n".join(lines))
    study, left_out = bring(tmp_path, "partly")
    assert not left_out
    assert list(
        Assignment.objects.filter(frame__study=study).values_list("frame__representative__papilla__number")
    ) == [(2,)]


def test_object_maps_reach_the_report_and_bad_ones_reach_review(reviewer, coverage, tmp_path):
    objects = np.zeros((1, 48, 64), np.uint8)
    objects[0, 14:34, 5:55], objects[0, 19:29, 10:17], objects[0, 19:29, 17] = 1, 2, 3
    stray = objects.copy()
    stray[0, :2, :2] = 2
    rows = {"good": "L,Upper pole,", "stray": "L,upper,", "one": "R,mid,1", "two": "right,M,1.0", "typo": "R,top,1"}
    for seed, name in enumerate(rows):
        picture = np.random.default_rng(seed).integers(60, 256, (48, 64, 3), np.uint8)
        Image.fromarray(picture).save(tmp_path / f"{name}.png")
        voxels = stray if name == "stray" else objects
        (tmp_path / f"{name}.obj").write_bytes(object_map(voxels, ["Original", "papilla", "plaque", "plug"]))
    lines = ["file,patient,Kidney,Pole,Papilla", *(f"{name}.png,K1,{place}" for name, place in rows.items())]
    (tmp_path / "frames.csv").write_text("\n".join(lines))
    bring(tmp_path, "old")
    study, left_out = bring(tmp_path, "old")
    study.memberships.create(user=reviewer, role=2)
    found = coverage(study.patients.get())
    assert [found["measured"][lesion]["mean_percent"] for lesion in ("plaque", "plug")] == [7, 1]
    states = [each["state"] for kidney in found["kidneys"] for pole in kidney["poles"] for each in pole["papillae"]]
    assert states == ["two_frames", "measured", "in_review"]
    assert study.frames.filter(status="submitted", queue_entry__isnull=False).count() == 3
    for cause in ("upper, middle or lower", "outside any papilla", "more than one representative frame"):
        assert cause in left_out
