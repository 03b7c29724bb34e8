"""Files written by other programs give the values that were worked out for them independently."""

import json

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from mlcore.formats import geometry
from mlcore.formats.reading import find
from mlcore.media import analyze
from tests.annotation_files import areas, drawn, sheets_in


@pytest.fixture
def samples(shared):
    return shared / "formats"


@pytest.fixture
def polygon_areas(monkeypatch):
    """The geometric area of each polygon that is filled, which is what the sources state."""
    seen, fill = [], geometry.fill

    def measuring(parts, height, width):
        shoelaces = [abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in (part.T for part in parts)]
        seen.append(sum(shoelaces))
        return fill(parts, height, width)

    monkeypatch.setattr(geometry, "fill", measuring)
    return seen


def test_object_map_volume(samples):
    sheets = sheets_in(samples / "analyze_objmap/test.obj")
    volumes = {}
    for sheet in sheets:
        for label, mask in drawn(sheet)[0]:
            volumes.setdefault(label, np.zeros((21, 64, 64), bool))[sheet.slice[0]] = mask[::-1]
    assert [sheet.slice for sheet in sheets] == [(index, 21) for index in range(21)]
    assert {label: volume.sum() for label, volume in volumes.items()} == {
        "FirstVoxelColor": 2,
        "#6.Object": 8188,
        "PreviousSlicelastVoxel": 4,
        "VeryLastVoxel": 2,
        "CloseToLastVoxel": 4,
    }
    assert np.argwhere(volumes["FirstVoxelColor"]).tolist() == [[0, 0, 0], [0, 0, 1]]
    assert np.argwhere(volumes["VeryLastVoxel"]).tolist() == [[20, 62, 63], [20, 63, 63]]
    assert "OffMask" in sheets[0].traced


def test_object_map_is_its_source_image_turned_upright(samples):
    (sheet,) = sheets_in(samples / "analyze_objmap/Circle.obj")
    stored = np.fromfile(samples / "analyze_objmap/2dtest.nii", np.uint8, offset=352).reshape(20, 20)
    ((label, mask),) = drawn(sheet)[0]
    assert (label, mask.sum()) == ("Circle", 69)
    assert np.array_equal(mask, stored[::-1] == 128)


@pytest.mark.parametrize("name", ["bigendian", "littleendian"])
def test_analyze_image(samples, name):
    volume = analyze.Volume.open(samples / f"analyze75/{name}.hdr")
    voxels = np.stack([volume.slice(index) for index in range(volume.count)])
    assert (voxels.shape, voxels.dtype) == ((8, 6, 6), np.float32)
    assert (voxels.min(), voxels.max(), voxels.sum()) == (16, 240, 36864)


def test_cvat(samples, polygon_areas):
    (sheet,) = sheets_in(samples / "cvat/docs_example.xml")
    (polygon, mask), omissions = drawn(sheet)
    assert sheet.size == (1200, 1600)
    assert polygon[1].sum() == pytest.approx(412544.9, rel=1e-3)
    assert mask[1].sum() == mask[1][888:903, 707:720].sum() == 149
    assert [label for label, _ in omissions] == ["plate", "traffic_line", "traffic_line", "wheel", "s1"]
    assert "good_frame" in sheet.notes[0]
    assert [label for label, _ in areas(sheets_in(samples / "cvat/datumaro")[1])] == ["#"]
    assert polygon_areas == pytest.approx([412544.9, 2], abs=0.05)


def test_coco_run_lengths(samples):
    path = samples / "coco/panoptic_coco_detection_format.json"
    found = [mask for sheet in sheets_in(path) for _, mask in drawn(sheet)[0]]
    stated = json.loads(path.read_text())["annotations"]
    assert [mask.sum() for mask in found] == [annotation["area"] for annotation in stated]
    assert sum(mask.sum() for mask in found) == 493779
    holes = {
        one["id"]: (ndimage.binary_fill_holes(mask) & ~mask).sum() for one, mask in zip(stated, found, strict=True)
    }
    assert {key: size for key, size in holes.items() if size} == {13: 175, 31: 5, 38: 133, 41: 2, 49: 1}


def test_coco_polygons(samples, polygon_areas):
    path = samples / "coco/val2017_polygons.json"
    sheets = sheets_in(path)
    assert (len(sheets), sum(len(areas(sheet)) for sheet in sheets)) == (4, 45)
    stated = [
        one["area"] for one in json.loads(path.read_text())["annotations"] if isinstance(one["segmentation"], list)
    ]
    assert sorted(polygon_areas) == pytest.approx(sorted(stated), abs=0.05)


def test_coco_plain_run_lengths_go_down_the_columns(samples):
    (sheet,) = sheets_in(samples / "coco/datumaro")
    (_, polygon), (_, runs) = drawn(sheet)[0]
    assert (polygon.shape, polygon.sum(), runs.sum(), runs[:, :2].all()) == ((10, 5), 2, 20, True)


def test_yolo(samples, polygon_areas):
    (sheet,) = sheets_in(samples / "yolo_seg/datumaro")
    assert [label for label, _ in areas(sheet, (10, 15))] == ["label_2", "label_4"]
    assert polygon_areas == pytest.approx([9, 12.375])


def test_png_masks(samples):
    *panoptic, palette = sheets_in(samples / "png_masks")
    (colour,) = find({"masks/a.png": samples / "png_masks/datumaro_voc_class.png"}).sources[0].sheets()
    stated = json.loads((samples / "png_masks/panoptic_examples.json").read_text())["annotations"]
    for sheet, annotation, void in zip(panoptic, stated, (2712, 7189), strict=True):
        found = [area for _, area in areas(sheet)]
        assert found == [segment["area"] for segment in annotation["segments_info"]]
        assert np.prod(sheet.size) - sum(found) == void
    assert areas(palette) == [
        ("highland_6539_self_stick_notes", 70975),
        ("kong_air_dog_squeakair_tennis_ball", 23017),
        ("mead_index_cards", 35925),
        ("shelf", 490724),
    ]
    assert areas(colour) == [("#colour 008000", 200)]


def test_labelme(samples):
    objects, primitives = sheets_in(samples / "labelme")
    names = (samples / "png_masks/apc2016_obj3_label_names.txt").read_text().split()
    painted = np.zeros((907, 1210), np.uint8)
    for label, mask in drawn(objects)[0]:
        painted[mask] = names.index(label)
    assert objects.picture == "apc2016_obj3.jpg"
    assert (painted != np.asarray(Image.open(samples / "png_masks/apc2016_obj3_label.png"))).sum() <= 8
    shapes, omissions = drawn(primitives)
    assert [label for label, _ in shapes] == ["circle", "polygon", "octagon"]
    assert (len(omissions), shapes[2][1].sum(), shapes[2][1][305:405, 417:517].sum()) == (5, 7275, 7275)


def test_label_studio(samples, polygon_areas):
    brushed, mixed, polygons = sheets_in(samples / "label_studio")
    assert (brushed.size, mixed.size, polygons.size) == ((2802, 2242), (320, 500), (426, 640))
    assert areas(brushed)[-1] == ("Planet", 57608)
    assert brushed.notes == ("A relation is not a shape.",) * 2
    assert [len(found) for found in drawn(mixed)] == [1, 3]
    assert areas(polygons)[0][0] == "Airplane"
    assert polygon_areas[1:] == pytest.approx([111638.3, 264.2, 19250.9], abs=0.05)
