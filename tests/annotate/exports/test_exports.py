import csv
import datetime
import io
import json
import zipfile

import numpy as np
import pytest
from django.core.files.storage import default_storage
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from PIL import Image

from annotate.accounts.models import AuditEvent
from annotate.cases.models import Procedure
from annotate.cases.services.blanking import adjust_blanking
from annotate.exports.models import FORMATS, Export
from annotate.exports.services import export_to_folder, remove_expired
from annotate.imports.planning import Naming
from annotate.imports.services import import_path
from annotate.labs.classes import specimen_classes
from annotate.labs.services import record_result
from annotate.studies.services import add_label
from mlcore.errors import Refusal
from mlcore.media.blanking import Blanking
from tests import factories
from tests.annotation_files import files_in

SECRETS = (b"secret", b"2021-", b"tracer-")


@pytest.fixture
def traced(study, tracer):
    """A hole, an overlap and two stones; an empty frame; a stone-only frame; and two frames that must stay in."""
    add_label(study=study, name="=fibre")
    busy, empty = factories.frame(study), factories.frame(study)
    partial = factories.frame(study, patient="=p2", split="test")
    ring = np.zeros((48, 64), bool)
    ring[2:20, 2:20] = True
    ring[8:12, 8:12] = False
    shapes = [
        factories.shape(busy, ring, view="surface"),
        factories.shape(busy, (30, 2, 40, 9), number=2, view="section"),
        factories.shape(busy, (0, 10, 50, 40), label="papilla", number=3),
        factories.shape(busy, (20, 25, 24, 30), label="=fibre", number=4),
    ]
    factories.approved(busy, shapes)
    factories.approved(empty, [])
    factories.approved(partial, [factories.shape(partial, view="section")], [study.labels.get(name="stone").pk])
    factories.approved(factories.frame(study, confirmed=False))
    factories.submitted(factories.frame(study), tracer)
    Procedure.objects.update(name="secret 2021-05-06", site="secret hospital", side="left", age=97)
    specimen = busy.recording.procedure.specimens.create(name="secret accession")
    text, date = "80% whewellite, 20% weddellite", datetime.date(2021, 5, 6)
    record_result(specimen=specimen, user=tracer, text=text, lab="secret lab", reported_on=date)
    return study


def export(study, format, target, source_names=False):
    return export_to_folder(study=study, format=format, source_names=source_names, target=target, progress=lambda *_: 0)


def content(study):
    names, classes = dict(study.labels.values_list("pk", "name")), specimen_classes(study)
    frames = {
        tracing.frame.pixels().tobytes(): (
            (tracing.frame.patient.code, tracing.frame.patient.split, tracing.frame.recording.procedure.side),
            sorted((names[shape.label_id], shape.mask, shape.view) for shape in tracing.head.shapes.all()),
            sorted(names[pk] for pk in tracing.head.complete_labels),
            tracing.head.outcome,
        )
        for tracing in study.tracings.ground_truth()
    }
    labels = list(study.labels.values_list("index", "name", "order", "colour"))
    return frames, labels, [result.composition for result in classes.values()]


def read_back(folder):
    other = factories.study()
    options = {"naming": Naming(), "approve": True, "progress": lambda *_: None}
    _, summary = import_path(source=folder, study_name=other.slug, **options)
    assert (summary["failed"], summary["annotations"]["left_out"]) == (0, [])
    return other


@pytest.mark.parametrize("format", ["masks", "coco", "cvat"])
def test_an_export_reads_back_to_the_same_study(traced, tmp_path, format):
    summary = export(traced, format, tmp_path)
    assert (summary["frames"], summary["empty_frames"], summary["unconfirmed_frames"]) == (3, 1, 1)
    assert content(read_back(tmp_path)) == content(traced)


def test_yolo_says_what_it_lost_and_keeps_what_is_unknown(traced, tmp_path):
    export(traced, "yolo", tmp_path)
    assert "holes, so they were filled. Frames: 1." in (tmp_path / "datasheet.md").read_text()
    before, after = content(traced)[0], content(read_back(tmp_path))[0]
    assert {key: frame[2:] for key, frame in after.items()} == {key: frame[2:] for key, frame in before.items()}


def test_a_mask_holds_label_indices_in_label_order(traced, tmp_path):
    export(traced, "masks", tmp_path)
    indices = np.asarray(Image.open(min((tmp_path / "masks").iterdir())))
    assert (indices[15, 15], indices[11, 11], indices[9, 9], indices[26, 21]) == (1, 2, 0, 5)


@pytest.mark.parametrize("format", FORMATS)
def test_no_identifier_leaves_and_cells_stay_text(traced, tmp_path, format):
    export(traced, format, tmp_path)
    for name, path in files_in(tmp_path).items():
        assert not any(secret in name.encode() + path.read_bytes() for secret in SECRETS), name
        if name.endswith(".csv"):
            assert not any(cell.startswith("=") for row in csv.reader(path.read_text().splitlines()) for cell in row)
    (result,) = csv.DictReader((tmp_path / "lab_results.csv").read_text().splitlines())
    assert (result["patient"], result["class"], result["age"]) == ("p1", "whewellite", "90")


def test_source_names_are_kept_on_request_and_never_collide(traced, tmp_path):
    export(traced, "masks", tmp_path, source_names=True)
    names = sorted(path.name for path in (tmp_path / "masks").iterdir())
    assert len(names) == 3 and names[0] == "secret-name.png"


def test_a_folder_in_use_is_left_alone(traced, tmp_path):
    (tmp_path / "frames.csv").write_text("mine")
    with pytest.raises(Refusal, match="not an empty folder"):
        export(traced, "csv", tmp_path)
    assert {name: path.read_text() for name, path in files_in(tmp_path).items()} == {"frames.csv": "mine"}


@pytest.mark.parametrize("target", ["", "new/deeper"])
def test_a_failed_export_leaves_nothing(traced, tmp_path, target):
    default_storage.delete(traced.frames.get(patient__code="=p2").picture.name)
    with pytest.raises(Refusal, match="nothing was written"):
        export(traced, "coco", tmp_path / target)
    assert not list(tmp_path.iterdir())


def test_queries_do_not_grow_with_frames(traced, tmp_path):
    def queries(name):
        with CaptureQueriesContext(connection) as made:
            export(traced, "coco", tmp_path / name)
        return len(made)

    few = queries("few")
    for patient in "abc":
        factories.approved(factories.frame(traced, patient=patient))
    assert queries("more") == few


@pytest.fixture
def made(traced, admin, client, run_jobs):
    client.force_login(admin)
    response = client.post(reverse("api:exports", args=[traced.slug]), {"format": "coco"}, "application/json")
    assert client.get(reverse("api:export-download", args=[response.json()["id"]])).status_code == 400
    run_jobs(pk=response.json()["job"]["id"])
    return Export.objects.get()


def test_a_download_is_recorded(made, admin, client):
    response = client.get(reverse("api:export-download", args=[made.pk]))
    archive = zipfile.ZipFile(io.BytesIO(response.getvalue()))
    assert len(json.loads(archive.read("annotations.json"))["images"]) == 3
    events = AuditEvent.objects.filter(subject_type="exports.export", actor=admin)
    assert sorted(events.values_list("action", flat=True)) == ["downloaded", "exported"]


def test_an_archive_goes_after_a_week(made, django_capture_on_commit_callbacks):
    for days, is_kept in ((6, True), (8, False)):
        Export.objects.update(created_at=made.created_at - datetime.timedelta(days))
        with django_capture_on_commit_callbacks(execute=True):
            remove_expired()
        assert default_storage.exists(made.archive.name) == is_kept


def test_an_archive_dies_with_the_pixels_that_it_holds(made, client, django_capture_on_commit_callbacks):
    made.study.frames.filter(pk=made.frames[0]).update(pixel_hash="blanked again")
    with django_capture_on_commit_callbacks(execute=True):
        assert "Export again" in client.get(reverse("export-download", args=[made.pk])).text
    assert not default_storage.exists(made.archive.name)


def test_changing_the_blanking_deletes_the_archives_that_hold_the_old_pixels(made, django_capture_on_commit_callbacks):
    unexported, exported = factories.frame(made.study), made.study.frames.get(pk=made.frames[0])
    for frame, is_kept in ((unexported, True), (exported, False)):
        with django_capture_on_commit_callbacks(execute=True):
            adjust_blanking(recording=frame.recording, blanking=Blanking(boxes=((0, 0, 2, 2),)), user=None)
        assert default_storage.exists(made.archive.name) == Export.objects.exists() == is_kept


def test_only_the_studys_admins_reach_exports(made, reviewer, client):
    client.logout()
    requests = [
        *(
            (method, reverse(name, args=[made.study.slug]))
            for name in ("exports", "api:exports")
            for method in ("get", "post")
        ),
        *(("get", reverse(name, args=[made.pk])) for name in ("export-download", "api:export-download", "api:export")),
        ("post", reverse("export-delete", args=[made.pk])),
        ("delete", reverse("api:export", args=[made.pk])),
    ]
    outsider = factories.member(factories.study(), factories.Role.ADMIN)
    for user, statuses in ((None, {302, 401, 403}), (reviewer, {403}), (outsider, {404})):
        if user:
            client.force_login(user)
        assert {getattr(client, method)(address).status_code for method, address in requests} <= statuses


def test_the_command(command, tmp_path):
    study = factories.study()
    line = ["export", tmp_path / "out", "--study", study.slug, "--format", "masks", "--json"]
    refused = command(*line)
    assert refused.returncode and "nothing to export" in refused.stderr and not list(tmp_path.iterdir())
    factories.approved(factories.frame(study))
    assert json.loads(command(*line).stdout)["frames"] == 1
