import csv
import io

import numpy as np
import pytest
from PIL import Image

from annotate.cases.services import derived
from annotate.cases.services.blanking import adjust_blanking
from annotate.exports.services import export_to_folder
from annotate.imports.planning import Naming
from annotate.imports.services import import_path
from annotate.learning.shots import StoredShot
from annotate.studies.models import Role, Study
from mlcore.errors import Refusal
from mlcore.media.blanking import Blanking
from mlcore.media.film import Film
from mlcore.synthetic import scene
from mlcore.synthetic.films import kub
from tests import factories
from tests.film_files import write_dicom, write_films

SIZE = {"width": 96, "height": 120}
MADE = kub(0, **SIZE)


@pytest.fixture(autouse=True)
def _own_storage(db, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "stored"


def run(source, name="films", patient="", **options):
    return import_path(source=source, study_name=name, naming=Naming(patient), progress=lambda *_: None, **options)[0]


def export(study, form, target):
    return export_to_folder(study=study, format=form, source_names=False, target=target, progress=lambda *_: None)


def failures(owner):
    return dict(owner.outcomes.filter(state="failed").values_list("name", "cause"))


def test_a_dicom_makes_a_radiograph_study_and_reaches_models_at_full_depth(tmp_path):
    study = run(write_dicom(tmp_path / "a", MADE, inverted=True), patient="p1").batch.study
    assert study.is_radiograph and [label.name for label in study.labels.all()] == ["stone", "spine", "pelvis"]
    frame = study.frames.get()
    shot = StoredShot(frame, study.encoder)
    assert (shot.grey() == MADE.film.grey()).all() and (shot.pixels() == MADE.picture).all()
    assert (tuple(shot.frame.recording.spacing), shot.crop) == (MADE.spacing, (0, 0, 96, 120))
    assert not study.frames.released().exists()


def test_most_files_decide_a_new_study_and_the_others_fail_alone(tmp_path):
    for seed in range(2):
        Image.fromarray(kub(seed, **SIZE).picture).save(tmp_path / f"grey{seed}.jpg")
    Image.fromarray(scene(0, **SIZE).picture).save(tmp_path / "colour.jpg")
    owner = run(tmp_path, patient="p1")
    assert owner.batch.study.frames.count() == 2
    assert list(failures(owner)) == ["colour.jpg"] and "holds radiographs" in failures(owner)["colour.jpg"]
    assert (
        "Use a radiograph study" in failures(run(tmp_path / "grey0.jpg", "b", "p1", modality="endoscopy"))["grey0.jpg"]
    )
    with pytest.raises(Refusal, match="name another study"):
        run(tmp_path, patient="p1", modality="endoscopy")


def test_grey_stills_can_be_allowed_as_endoscopy_unless_they_come_from_radiology(tmp_path):
    Image.fromarray(MADE.picture).save(tmp_path / "grey.png")
    write_dicom(tmp_path / "film.dcm", kub(1, **SIZE))
    owner = run(tmp_path, patient="p1", allow_grey=True)
    assert (owner.batch.study.is_radiograph, list(failures(owner))) == (False, ["film.dcm"])
    assert owner.batch.recordings.get().source_name == "grey.png"


@pytest.mark.parametrize("form", ["masks", "coco"])
def test_depth_and_spacing_survive_an_export_and_its_import(tmp_path, form):
    folder = write_films(tmp_path / "in", 1, **SIZE)
    write_dicom(folder / "images/p001.dcm", MADE, ImagerPixelSpacing=[0.2, 0.1], PixelSpacing=[0.2, 0.1])
    study = run(folder, approve=True).batch.study
    export(study, form, tmp_path / "out")
    [picture] = (tmp_path / "out/images").iterdir()
    assert (np.asarray(Image.open(picture)) == MADE.film.levels).all()
    [row] = csv.DictReader((tmp_path / "out/frames.csv").read_text().splitlines())
    assert (row["spacing_x_mm"], row["spacing_y_mm"], row["spacing_at"]) == ("0.1", "0.2", "detector")

    again = run(tmp_path / "out", "again", approve=True).batch.study.tracings.ground_truth().get().frame
    assert (again.film().grey() == MADE.film.grey()).all()
    assert (again.recording.spacing, again.recording.magnified) == ([0.1, 0.2], True)
    assert run(tmp_path / "out").summary["added"] == 0


def test_a_format_of_8_bits_says_what_it_lost_and_the_film_can_still_follow(tmp_path):
    folder = write_films(tmp_path / "in", 1, **SIZE)
    summary = export(run(folder, approve=True).batch.study, "yolo", tmp_path / "out")
    assert any("8 bits" in loss["what"] for loss in summary["losses"])
    [picture] = (tmp_path / "out/images").rglob("*.png")
    assert (np.asarray(Image.open(picture)) == MADE.picture[..., 0]).all()
    run(picture, "again", "p001")
    assert run(folder / "images/p001.dcm", "again", "p001").summary["added"] == 1


@pytest.mark.parametrize(
    ("cell", "spacing"), [("0,143", [0.143] * 2), ("0.2 mm", [0.2] * 2), ("NA", None), ("143", "")]
)
def test_frames_csv_gives_a_picture_its_spacing(tmp_path, cell, spacing):
    Image.fromarray(MADE.film.levels).save(tmp_path / "a.tif")
    (tmp_path / "frames.csv").write_text(f"file;patient;Pixel spacing (mm)\na.tif;p1;{cell}\n")
    if spacing == "":
        with pytest.raises(Refusal, match="Row 2 has the pixel spacing '143'"):
            run(tmp_path)
    else:
        assert run(tmp_path).batch.recordings.get().spacing == spacing


def test_text_that_the_window_hides_is_shown_to_the_admin_and_blanked_everywhere(
    tmp_path, client, run_jobs, django_capture_on_commit_callbacks
):
    made = kub(0, **SIZE)
    made.film.levels[:40, :48] = 0
    made.film.levels[8:24, 8:40:2] = 400
    assert not made.picture[:40, :48].any()
    study = run(write_dicom(tmp_path / "a", made), patient="p1").batch.study
    before = study.frames.get()

    def corner(url):
        return np.asarray(Image.open(io.BytesIO(client.get(url).content)))[8:24, 8:40].astype(int)

    client.force_login(factories.member(study, Role.TRACER))
    assert [client.get(url).status_code for url in (before.levels_url, before.equalised_url)] == [404, 404]
    client.force_login(factories.member(study, Role.ADMIN))
    unblanked = f"/recordings/{before.recording_id}/unblanked/?time_ms=0"
    assert min(np.ptp(corner(url)) for url in (before.thumbnail_url, before.equalised_url, unblanked)) > 15

    with pytest.raises(Refusal, match="no scope's field"):
        adjust_blanking(recording=before.recording, blanking=Blanking(((0, 0), (90, 0), (0, 90))), user=None)
    with django_capture_on_commit_callbacks(execute=True):
        adjust_blanking(recording=before.recording, blanking=Blanking(boxes=((0, 0, 48, 40),)), user=None)
        run_jobs(handler=derived.REDO.handler)
    after = study.frames.get()
    served = Film.from_png(io.BytesIO(client.get(after.levels_url).content))
    assert not served.grey()[:40, :48].any() and (served.levels[40:] == made.film.levels[40:]).all()
    assert np.ptp(np.diff(corner(after.thumbnail_url), axis=1)) < 10
    assert after.levels_url != before.levels_url and after.equalised_url != before.equalised_url
    assert after.pixel_hash == before.pixel_hash and after.thumbnail_url != before.thumbnail_url
    stored = {path.name for path in (tmp_path / "stored").rglob("*") if path.is_file()}
    assert stored == {name.rpartition("/")[2] for name in (*after.files, str(after.recording.original))}


def test_the_page_and_the_api_make_radiograph_studies_whose_modality_stays(client, django_user_model):
    client.force_login(django_user_model.objects.create(username="admin", is_superuser=True))
    form = {"name": "One", "modality": "radiograph", "double_read_percent": 0, "encoder": Study().encoder}
    client.post("/new-study/", form)
    assert Study.objects.get(slug="one").labels.filter(name="spine").exists()
    made = client.post("/api/studies/", {"name": "Two", "modality": "radiograph"}, "application/json").json()
    assert [label["name"] for label in made["labels"]] == ["stone", "spine", "pelvis"]
    refused = client.patch("/api/studies/two/", {"modality": "endoscopy"}, "application/json")
    assert refused.status_code == 400 and "cannot change" in refused.json()["detail"]
