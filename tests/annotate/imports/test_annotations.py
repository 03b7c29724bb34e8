import io

import numpy as np
import pytest
from django.urls import reverse
from PIL import Image

from annotate.imports.annotations import services
from annotate.imports.annotations.models import AnnotationSet
from annotate.imports.planning import Naming
from annotate.imports.services import import_path
from annotate.tracing.models import Revision, Tracing
from mlcore.errors import Refusal
from tests import factories
from tests.annotation_files import analyze_header, coco, object_map, put, square, tracings_of

SIZE = (48, 64)
STONE, PLUG = ("stone", square(0, 0, 4)), ("plug", square(10, 10, 2))


def picture(seed):
    return Image.fromarray(np.random.default_rng(seed).integers(60, 256, (*SIZE, 3), np.uint8))


def mask(rows, value=255):
    return Image.fromarray(((np.arange(48) < rows)[:, None] * np.full(64, value)).astype(np.uint8))


@pytest.fixture
def bring(study, tmp_path_factory):
    def run(files, *, approve=True, label="", under=""):
        folder = tmp_path_factory.mktemp("import")
        for name, content in files.items():
            put(folder, name, content)
        options = {"naming": Naming("p1"), "label": label, "approve": approve, "progress": lambda *_: None}
        return import_path(source=folder / under, study_name=study.slug, **options)[1]["annotations"]

    return run


def causes(summary):
    return {entry["file"]: entry["cause"] for entry in summary["left_out"]}


def test_a_stone_only_import_leaves_the_other_labels_unknown(study, bring):
    files = {"images/a.jpg": picture(0), "images/b.png": picture(1), "images/c.png": picture(2)}
    files |= {"masks/a.png": mask(2), "masks/b.png": mask(0)}
    assert bring(files, label="Stone")["tracings"] == 2
    assert tracings_of(study) == {"a": ([("stone", 128)], ["stone"]), "b": ([], ["stone"])}
    again = bring(files, label="stone")
    assert (again["tracings"], again["unchanged"], again["left_out"], Revision.objects.count()) == (0, 2, [], 2)


def test_what_only_a_preview_could_show_to_be_wrong_is_not_approved_unseen(study, bring):
    exif, upside_down = Image.Exif(), io.BytesIO()
    exif[0x0112] = 3
    picture(0).save(upside_down, "JPEG", exif=exif)
    stone = '<polygon label="stone" points="0,0;9,0;9,9"/>'
    listed = {"turned.jpg": stone, "plain.png": stone, "bare.png": ""}
    xml = "".join(f'<image name="{name}">{shapes}</image>' for name, shapes in listed.items())
    files = {"turned.jpg": upside_down.getvalue(), "plain.png": picture(1), "bare.png": picture(2)}
    summary = bring(files | {"a.xml": f"<annotations>{xml}</annotations>"})
    states = dict(study.tracings.values_list("frame__recording__source_name", "state"))
    assert states == {"turned.jpg": "submitted", "plain.png": "approved", "bare.png": "submitted"}
    assert "EXIF" in causes(summary)["a.xml: turned.jpg"] and "reached" in causes(summary)["a.xml: bare.png"]


def test_an_object_map_is_approved_unseen_only_on_an_analyze_image(study, bring):
    top_row = object_map(np.array(mask(1, 1))[None], ["Original", "stone"])
    summary = bring({"a.png": picture(0), "a.obj": top_row})
    assert (summary["state"], study.tracings.count()) == ("waiting", 0) and "upside down" in summary["message"]
    voxels = np.array(picture(1).convert("L")).tobytes()
    bring({"b.hdr": analyze_header(64, 48, 1, 2), "b.img": voxels, "b.obj": top_row})
    assert study.tracings.get().state == "approved"


def test_blank_masks_alone_still_say_that_nothing_is_there(study, bring):
    bring({"images/a.png": picture(0), "masks/a.png": mask(0)}, label="polyp")
    assert tracings_of(study) == {"a": ([], ["polyp"])}


@pytest.mark.parametrize(("values", "label"), [((255, 255), ""), ((1, 2), "stone")])
def test_masks_with_no_names_are_never_guessed(study, bring, values, label):
    files = {f"images/{n}.png": picture(n) for n in (0, 1)} | {f"masks/{n}.png": mask(2, values[n]) for n in (0, 1)}
    summary = bring(files, label=label)
    assert summary["state"] == "waiting" and "--label" in summary["message"] and not study.tracings.exists()


def test_a_label_with_a_shape_left_out_or_never_used_is_not_complete(study, bring):
    pictures = {"a.png": (SIZE, [STONE, PLUG, ("plug", [])]), "b.png": (SIZE, [STONE])}
    summary = bring({"a.png": picture(0), "b.png": picture(1), "x.json": coco(pictures, ["stone", "plug", "plaque"])})
    assert tracings_of(study) == {
        "a": ([("plug", 4), ("stone", 16)], ["stone"]),
        "b": ([("stone", 16)], ["plug", "stone"]),
    }
    assert causes(summary) == {"x.json: a.png": "A shape (plug) was left out: it is a box, not an outline."}


def test_a_wrong_size_or_a_broken_file_fails_alone(study, bring):
    turned, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    picture(0).save(turned, "JPEG", exif=exif)
    listed = coco(dict.fromkeys(["turned.jpg", "fine.png", "absent.png"], (SIZE, [STONE])))
    halfway = coco(dict.fromkeys(["other.png", "nameless"], (SIZE, [STONE])))
    del halfway["images"][1]["file_name"]
    files = {"turned.jpg": turned.getvalue(), "fine.png": picture(1), "other.png": picture(2)}
    said = causes(bring(files | {"x.json": listed, "y.json": halfway, "z.json": "{"}))
    assert list(tracings_of(study)) == ["fine"]
    assert set(said) == {"x.json: turned.jpg", "x.json: absent.png", "y.json", "z.json"}
    assert "EXIF" in said["x.json: turned.jpg"]


def test_broken_annotation_files_count_as_failed_files(study, bring):
    files = {f"images/{name}.png": picture(seed) for seed, name in enumerate("abc")} | {"images/d.png": b"junk"}
    files |= {"masks/a.png": mask(2), "masks/b.png": b"junk", "masks/c.png": mask(2).resize((8, 8)), "z.json": "{"}
    bring(files | {"masks/d.png": mask(2)}, label="stone")
    failed = study.batches.get().imported.outcomes.filter(state="failed").values_list("name", flat=True)
    assert list(failed) == ["images/d.png", "masks/b.png", "masks/c.png", "z.json"]


@pytest.mark.parametrize(
    ("alone", "files"),
    [
        ("masks/a.png", {"masks/a.png": mask(2, 3), "masks/b.png": mask(2, 3), "labels.csv": "index,name\n3,stone"}),
        (
            "annotations/x.json",
            {"annotations/x.json": coco({"a.png": (SIZE, [("stone", [[0, 0, 64, 0, 64, 2, 0, 2]])])})},
        ),
        ("labels/a.txt", {"labels/a.txt": "0 0 0 1 0 1 .0417 0 .0417", "data.yaml": "names: [stone]"}),
    ],
)
def test_an_annotation_file_named_alone_brings_its_own_pictures_and_labels(study, bring, alone, files):
    bring({"images/a.png": picture(0), "images/b.png": picture(1)} | files, under=alone)
    assert tracings_of(study) == {"a": ([("stone", 128)], ["stone"])}
    assert study.recordings.get().source_name == "images/a.png"


def test_either_half_names_an_analyze_image(study, bring):
    grey = np.random.default_rng(0).integers(60, 256, (2, *SIZE), np.uint8)
    bring({"v.hdr": analyze_header(64, 48, 2, 2), "v.img": grey.tobytes()}, under="v.img")
    assert study.frames.count() == 2


def test_a_frame_that_was_exported_from_a_video_takes_a_tracing(study, bring):
    bring({"a.png": picture(0)})
    study.recordings.update(moving=True, source_name="film.mp4")
    assert bring({"images/frame1.png": picture(0), "masks/frame1.png": mask(2)}, label="stone")["tracings"] == 1
    assert study.frames.count() == 1


@pytest.mark.parametrize("label", ["background", "#1"])
def test_a_name_that_cannot_be_a_label_is_refused_at_once(study, bring, label):
    with pytest.raises(Refusal, match="A label is not"):
        bring({"images/a.png": picture(0), "masks/a.png": mask(2)}, label=label)
    assert not study.batches.exists()


def test_later_imports_find_frames_by_name_and_add_only_what_is_unknown(study, bring):
    bring({"images/a.png": picture(0), "masks/a.png": mask(2)}, label="stone")
    assert bring({"masks/a.png": mask(3)}, label="papilla", under="masks")["tracings"] == 1
    redrawn = bring({"masks/a.png": mask(9)}, label="stone")
    assert "different tracing" in causes(redrawn)["masks/a.png"]
    assert tracings_of(study) == {"a": ([("papilla", 192), ("stone", 128)], ["papilla", "stone"])}


def test_only_a_study_with_no_tracings_takes_new_labels(study, bring):
    def files(name, other):
        shapes = [("Stones", STONE[1]), (other, PLUG[1])]
        return {name: picture(len(name)), "x.json": coco({name: (SIZE, shapes)}, ["Stones", other])}

    assert bring(files("a.png", "basket"))["labels_added"] == ["basket"]
    assert "(fibre) was left out" in causes(bring(files("bb.png", "fibre")))["x.json: bb.png"]
    assert tracings_of(study)["bb"] == ([("stone", 16)], ["stone"])


def test_a_name_left_out_that_resembles_a_label_leaves_it_incomplete(study, bring):
    factories.approved(factories.frame(study))
    bring({"a.png": picture(9), "x.json": coco({"a.png": (SIZE, [STONE, ("stnoe", PLUG[1])])}, ["stone", "stnoe"])})
    assert tracings_of(study)["a"] == ([("stone", 16)], [])


def test_peoples_work_is_never_replaced(study, tracer, bring):
    approved, submitted = factories.frame(study), factories.frame(study)
    for frame, name in ((approved, "a.png"), (submitted, "b.png")):
        study.recordings.filter(pk=frame.recording_id).update(source_name=name)
        factories.submitted(frame, tracer)
    approved.tracings.update(state="approved")
    study.frames.filter(pk=approved.pk).update(status="approved")
    summary = bring({"x.json": coco(dict.fromkeys(["a.png", "b.png"], (SIZE, [STONE])))})
    states = study.tracings.order_by("frame", "id").values_list("tracer", "state")
    assert list(states) == [(tracer.pk, "approved"), (tracer.pk, "submitted"), (None, "submitted")]
    assert summary["left_out_count"] == 2


def test_two_sheets_that_fit_one_picture_equally_are_both_left_out(study, bring):
    listed = coco({"left/a.png": (SIZE, [STONE]), "right/a.png": (SIZE, [("stone", square(9, 9, 3))])})
    assert bring({"a.png": picture(0), "x.json": listed})["left_out_count"] == 2
    assert not study.tracings.exists()


def test_a_run_that_is_cut_short_carries_on(study, bring, monkeypatch):
    files = {f"{n}.png": picture(n) for n in range(3)}
    bring(files | {"x.json": coco(dict.fromkeys(files, (SIZE, [STONE])))}, approve=False)
    monkeypatch.setattr(services, "_FRAMES_AT_ONCE", 2)
    annotations = AnnotationSet.objects.get()
    with pytest.raises(ZeroDivisionError):
        services._accept(annotations.pk, approve=False, previewed=True, user=None, progress=lambda *_: 1 / 0)
    assert (
        services._accept(annotations.pk, approve=False, previewed=True, user=None, progress=lambda *_: None).tracings
        == 3
    )


@pytest.fixture
def waiting(bring):
    """An ANALYZE volume of two slices, with an object map whose first stored row is drawn."""
    voxels = np.zeros((2, *SIZE), int)
    voxels[1, 0] = 1
    grey = np.random.default_rng(0).integers(60, 256, voxels.shape, np.uint8)
    files = {"v.hdr": analyze_header(64, 48, 2, 2), "v.img": grey.tobytes()}
    return bring(files | {"v.obj": object_map(voxels, ["Original", "RP", "plug"])}, approve=False)["id"]


def test_choosing_labels_and_flipping_through_the_api(study, admin, client, waiting, run_jobs):
    client.force_login(admin)
    url = reverse("api:annotations", args=[waiting])
    overlay = client.get(url + "frames/").json()["results"][1]["overlay"]
    before = client.get(overlay).content
    choices = {"names": [{"name": "RP", "label": "plaque"}, {"name": "plug", "complete": False}], "flip": True}
    assert client.patch(url, choices, "application/json").status_code == 200
    assert client.patch(url, {"names": [{"name": "absent"}]}, "application/json").status_code == 400
    assert client.get(overlay).content != before and not study.tracings.exists()
    job = client.post(url + "accept/", {}, "application/json").json()
    assert client.post(url + "accept/", {}, "application/json").status_code == 400
    run_jobs(pk=job["id"])
    blank, drawn = study.tracings.order_by("frame")
    plaque = study.labels.get(name="plaque")
    assert (blank.head.outcome, drawn.state, drawn.head.complete_labels) == ("empty", "submitted", [plaque.pk])
    assert drawn.head.shape_data()[0]["mask"] == factories.shape(drawn.frame, (0, 0, 64, 1))["mask"]
    assert client.get(url).json()["state"] == "accepted"


def test_discarding_keeps_the_pictures(study, admin, client, waiting):
    client.force_login(admin)
    page = reverse("annotations", args=[study.slug, waiting])
    assert "Flip the object maps" in client.get(page).text
    assert "were discarded" in client.post(page, {"action": "discard"}, follow=True).text
    assert (study.frames.count(), Tracing.objects.count()) == (2, 0)


def test_only_the_studys_admins_reach_annotations(study, reviewer, client, waiting):
    url = reverse("api:annotations", args=[waiting])
    requests = [
        *(
            ("get", url + ending)
            for ending in ("", "frames/", "left-out/", f"frames/{study.frames.first().pk}/overlay/")
        ),
        *[("patch", url), ("delete", url), ("post", url + "accept/")],
        *((method, reverse("annotations", args=[study.slug, waiting])) for method in ("get", "post")),
    ]
    outsider = factories.member(factories.study(), factories.Role.ADMIN)
    for user, statuses in ((None, {302, 401, 403}), (reviewer, {403}), (outsider, {404})):
        if user:
            client.force_login(user)
        assert {getattr(client, method)(address).status_code for method, address in requests} <= statuses
