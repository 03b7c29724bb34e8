"""The traps of each text format."""

import base64
import json

import numpy as np
import pytest
from pycocotools import mask as coco_masks

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.formats.reading import find
from mlcore.formats.sheets import Sheet, draw
from tests.annotation_files import areas, brush, coco, drawn, files_in, label_studio_task, put, sheets_in, square

SIZE = (20, 40)
HALF = {"points": [[0, 0], [50, 0], [50, 100], [0, 100]], "polygonlabels": ["stone"]}


def test_files_are_recognised_by_content(tmp_path):
    put(tmp_path, "export.txt", coco({"a.png": (SIZE, [("stone", square(0, 0, 4))])}))
    put(tmp_path, "recorder.json", {"patient": "x"})
    put(tmp_path, "recorder.xml", "<case><image>a.png</image></case>")
    put(tmp_path, "mesh.obj", "v 0 0 0")
    put(tmp_path, "notes.txt", "0 stones seen")
    assert find(files_in(tmp_path)).claimed == {"export.txt"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_in_any_unicode_form(tmp_path, encoding):
    content = json.dumps(coco({"a.png": (SIZE, [("pièce", square(0, 0, 4))])}, ["pièce"]), ensure_ascii=False)
    assert areas(sheets_in(put(tmp_path, "a.json", content.encode(encoding)))[0]) == [("pièce", 16)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '{"images": [', "not valid JSON"),
        ("a.json", '{"area": NaN}', "near: .*NaN"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.json", '{"images": [], "categories": [{"id": 1}], "annotations": []}', "'name' is missing"),
        ("a.json", '[{"annotation_id": 1, "annotator": 1}]', "JSON-MIN"),
        ("a.xml", "<annotations><image", "not valid XML"),
        ("a.xml", '<?xml version="1.0" encoding="nonsense"?><a/>', "encoding"),
        ("a.xml", "<a>" * 1000, "nested"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotations>&b;</annotations>', "entities"),
    ],
    ids=range(9),
)
def test_a_broken_file_names_its_cause(tmp_path, name, content, cause):
    with pytest.raises(Refusal, match=cause):
        sheets_in(put(tmp_path, name, content))


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        ([], "a box"),
        ([[1, 1, 5, 5]], "fewer than three"),
        ([[0, 0, 1e9, 0, 5, 5]], "far outside"),
        (square(41, 0, 5), "no pixel"),
        ({"size": [20, 40], "counts": [5, 5]}, "do not add up"),
        ({"size": [20, 40], "counts": "zzz"}, "damaged"),
        ({"size": [40, 20], "counts": [0, 800]}, "not the picture's"),
    ],
)
def test_a_bad_coco_shape_is_left_out_alone(tmp_path, segmentation, cause):
    path = put(tmp_path, "a.json", coco({"a.png": (SIZE, [("stone", segmentation), ("stone", square(0, 0, 4))])}))
    shapes, ((label, said),) = drawn(sheets_in(path)[0])
    assert (len(shapes), label) == (1, "stone") and cause in said


def test_coco_numbers_may_be_text(tmp_path):
    runs = {"size": ["20", "40"], "counts": ["0", "20", "780"]}
    path = put(tmp_path, "a.json", coco({"a.png": (("20", "40"), [("stone", runs)])}))
    assert areas(sheets_in(path)[0]) == [("stone", 20)]


def test_coco_parts_are_one_shape(tmp_path):
    path = put(tmp_path, "a.json", coco({"a.png": (SIZE, [("stone", square(0, 0, 4) + square(10, 10, 2))])}))
    assert areas(sheets_in(path)[0]) == [("stone", 20)]


def test_coco_ids_that_are_ambiguous_or_lead_nowhere_are_reported(tmp_path):
    content = coco({name: (SIZE, [("stone", square(0, 0, 4))]) for name in ("a.png", "b.png", "c.png")})
    content["images"][1]["id"] = 0
    content["annotations"][2]["score"] = 0.9
    faults = [sheet.fault for sheet in sheets_in(put(tmp_path, "a.json", content))]
    assert all(word in fault for word, fault in zip(["also", "also", "predictions", "no picture"], faults, strict=True))


@pytest.mark.parametrize(("size", "cause"), [((40, 20), "EXIF"), ((10**6, 10**6), "but the picture is 40 x 20")])
def test_another_size_is_refused_before_anything_is_drawn(size, cause):
    with pytest.raises(Refusal, match=cause):
        draw(Sheet("a.png", size=size), *SIZE)


def test_cvat_ellipses_and_masks_over_the_edge(tmp_path):
    path = put(
        tmp_path,
        "a.xml",
        """<annotations><image name="a.png" width="40" height="20">
        <ellipse label="stone" cx="20" cy="10" rx="8" ry="3" rotation="90"/>
        <mask label="plug" left="-1" top="19" width="3" height="2" rle="0, 6"/></image></annotations>""",
    )
    (_, ellipse), (_, mask) = drawn(sheets_in(path)[0])[0]
    assert (ellipse.any(axis=1).sum(), ellipse.any(axis=0).sum()) == (16, 6)
    assert np.argwhere(mask).tolist() == [[19, 0], [19, 1]]


def test_cvat_tracks_go_on_the_frames_that_cvat_saves(tmp_path):
    shapes = "".join(f'<polygon frame="{n}" outside="{n // 9}" points="0,0;4,0;4,4;0,4"/>' for n in (7, 8, 9))
    path = put(tmp_path, "a.xml", f'<annotations><track id="0" label="stone">{shapes}</track></annotations>')
    found = [(sheet.picture, areas(sheet, SIZE)) for sheet in sheets_in(path)]
    assert found == [("frame_000007", [("stone", 16)]), ("frame_000008", [("stone", 16)])]


def test_label_studio_takes_only_submitted_work(tmp_path):
    skipped = label_studio_task("a.png", SIZE, HALF, was_cancelled=True)
    twice = label_studio_task("/data/local-files/?d=case%201/b.png", SIZE, HALF, ground_truth=True)
    twice["annotations"].append({"result": [], "updated_at": "2030"})
    twice["predictions"] = twice["annotations"]
    first, second = sheets_in(put(tmp_path, "a.json", [skipped, twice]))
    assert "Nobody submitted" in first.fault
    assert (second.picture, areas(second), len(second.notes)) == ("case 1/b.png", [("stone", 400)], 2)


def test_an_old_label_studio_brush_has_no_size_but_must_fit(tmp_path):
    stroke = {"rle": brush(np.eye(*SIZE, dtype=bool)), "brushlabels": ["stone"]}
    (sheet,) = sheets_in(put(tmp_path, "a.json", [label_studio_task("a.png", (None, None), stroke)]))
    assert areas(sheet, SIZE) == [("stone", 20)]
    assert "800 pixels, but the picture has 100" in drawn(sheet, (10, 10))[1][0][1]


def test_labelme_groups_and_a_picture_that_is_only_embedded(tmp_path):
    shapes = [{"label": "stone", "group_id": 1, "points": [[x, 0], [x + 1, 0], [x + 1, 1], [x, 1]]} for x in (0, 9)]
    content = {"imagePath": "..\\old\\b.jpg", "imageData": base64.b64encode(b"picture").decode(), "shapes": shapes}
    put(tmp_path, "case/a.json", content)
    found = find(files_in(tmp_path))
    (sheet,) = found.sources[0].sheets()
    assert (found.embedded[sheet.picture](), areas(sheet, SIZE)) == (b"picture", [("stone", 8)])


@pytest.mark.parametrize(
    ("name", "names"),
    [("data.yaml", "names: [plug, no]"), ("data.yaml", "names:\n  1: no"), ("classes.txt", "\ufeffplug\r\nno\r\n")],
)
def test_yolo(tmp_path, name, names):
    put(tmp_path, name, names)
    lines = ["1 0 0 0,5 0 0.5 0.5 0 0.5", "", "1 0.5 0.5 0.1 0.1", "1 0 0 20 0 20 10", "1 0 0 1 0 1 1 0.9", "stone"]
    put(tmp_path, "labels/a.txt", "\r\n".join(lines))
    put(tmp_path, "labels/b.txt", "")
    marked, empty = sheets_in(tmp_path)
    causes = [cause for _, cause in drawn(marked, SIZE)[1]]
    assert (areas(marked, SIZE), empty.marks) == ([("no", 200)], [])
    assert all(word in said for word, said in zip(["box", "fractions", "confidence", "line 6"], causes, strict=True))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_lists_of_names_and_yolo_lines_as_notepad_saves_them(tmp_path, encoding):
    put(tmp_path, "classes.txt", "pièce\r\n".encode(encoding))
    put(tmp_path, "labels/a.txt", "0 0 0 1 0 1 1\r\n".encode(encoding))
    assert [mark.label for mark in sheets_in(tmp_path)[0].marks] == ["pièce"]


def test_empty_runs_in_cocos_counts_are_closed_up(tmp_path):
    runs = {"size": SIZE, "counts": [2, 0, 4, 6, 788]}
    runs["counts"] = coco_masks.frPyObjects(runs, *SIZE)["counts"].decode()
    [sheet] = sheets_in(put(tmp_path, "a.json", coco({"a.png": (SIZE, [("stone", runs)])})))
    assert masks.bounds(draw(sheet, *SIZE)[0][0].mask, *SIZE) == (0, 6, 1, 12)
