import cv2
import numpy as np
import pytest
from PIL import Image

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.formats.reading import find
from mlcore.formats.writers import WRITERS
from mlcore.formats.writing import Label, Outline, TracedFrame
from tests.annotation_files import areas, drawn, files_in, put, sheets_in

DISC = np.hypot(*np.ogrid[-24:24, -32:32]) < 15
WHITE = DISC * np.uint8(255)
INDICES = np.array([[0, 1, 1], [2, 0, 0]], np.uint8)
PHOTOGRAPH = Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))


def paletted(indices, *colours):
    image = Image.fromarray(indices, "P")
    image.putpalette(np.ravel(colours).tolist())
    return image


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("masks/a.png", Image.fromarray(DISC)),
        ("Masks/a.PNG", Image.fromarray(WHITE).convert("RGB")),
        ("ground_truth/a.bmp", Image.fromarray(DISC.astype(np.uint8))),
        ("masks/a.tif", Image.fromarray(DISC * np.uint16(65535))),
        ("masks/a.jpg", Image.fromarray(WHITE).convert("RGB")),
        ("a_mask.png", Image.fromarray(np.dstack([0 * WHITE] * 3 + [WHITE]))),
        ("a_mask.png", Image.fromarray(np.dstack([WHITE] * 3 + [WHITE // 3]))),
        ("masks/a.png", paletted((~DISC).astype(np.uint8), (255, 255, 255), (0, 0, 0))),
    ],
)
def test_binary_masks_as_programs_save_them(tmp_path, name, image):
    put(tmp_path, name, image)
    put(tmp_path, "images/a.png", PHOTOGRAPH)
    ((label, mask),) = drawn(sheets_in(tmp_path)[0])[0]
    assert label in ("#1", "#255") and np.array_equal(mask, DISC)


def test_soft_edges_are_cut_at_half(tmp_path):
    soft = cv2.GaussianBlur(WHITE, (5, 5), 1)
    put(tmp_path, "masks/a.png", Image.fromarray(soft))
    assert areas(sheets_in(tmp_path)[0]) == [("#255", (soft > 127).sum())]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("labels.csv", "Name;Index\nstone;1\nplug;2\n"),
        ("label_names.txt", "_background_\nstone\nplug\n"),
        ("labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\nstone:128,0,0::\nplug:0,128,0::\n"),
    ],
)
@pytest.mark.parametrize("image", [Image.fromarray(INDICES), paletted(INDICES, (0, 0, 0), (128, 0, 0), (0, 128, 0))])
def test_indices_are_named_by_a_table(tmp_path, name, table, image):
    put(tmp_path, name, table)
    put(tmp_path, "masks/a.png", image)
    assert dict(areas(sheets_in(tmp_path)[0])) == {"stone": 2, "plug": 1}


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("class_dict.csv", "name,r,g,b\nstone,128,0,0\n"),
        ("labels.csv", "label,color\nstone,#800000\n"),
        ("label_colors.txt", "128 0 0\tstone\n"),
    ],
)
def test_colours_are_named_by_a_table_and_never_guessed(tmp_path, name, table):
    put(tmp_path, name, table)
    put(tmp_path, "masks/a.png", paletted(INDICES, (0, 0, 0), (128, 0, 0), (0, 128, 0)).convert("RGB"))
    assert sorted(areas(sheets_in(tmp_path)[0])) == [("#colour 008000", 1), ("stone", 2)]


def test_255_beside_indices_is_a_region_to_ignore(tmp_path):
    put(tmp_path, "masks/a.png", Image.fromarray(np.array([[0, 1, 255]], np.uint8)))
    shapes, omissions = drawn(sheets_in(tmp_path)[0])
    assert ([label for label, _ in shapes], omissions[0][0]) == (["#1"], "*")


def test_a_folder_for_each_label(tmp_path):
    put(tmp_path, "images/a.png", PHOTOGRAPH)
    put(tmp_path, "masks/stone/a.png", Image.fromarray(WHITE))
    put(tmp_path, "plug_masks/a.png", Image.fromarray(0 * WHITE))
    found = [(sheet.traced, areas(sheet)) for sheet in sheets_in(tmp_path)]
    assert found == [({"#stone"}, [("#stone", DISC.sum())]), ({"#plug"}, [])]


def test_photographs_are_not_taken_for_masks(tmp_path):
    for name in ("my annotations/a.png", "masks/images/b.png", "face_mask.png"):
        put(tmp_path, name, PHOTOGRAPH)
    assert not find(files_in(tmp_path)).claimed


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"masks/a.png": PHOTOGRAPH}, "photograph"),
        ({"masks/a.png": b"\x89PNG broken"}, "damaged"),
        ({"masks/a.jpg": Image.fromarray(DISC * np.uint8(2))}, "blurred"),
        ({"masks/a.png": Image.fromarray(INDICES), "classes.txt": "stone\nplug"}, "start with 'background'"),
        ({"masks/a.png": Image.fromarray(INDICES), "labels.csv": "index,name\n1,a\n1,b"}, "same value"),
    ],
)
def test_masks_that_cannot_name_labels_are_refused(tmp_path, files, cause):
    for name, content in {"images/a.png": PHOTOGRAPH, **files}.items():
        put(tmp_path, name, content)
    with pytest.raises(Refusal, match=cause):
        sheets_in(tmp_path)


def test_an_exported_mask_that_was_edited_wins_over_its_separate_shapes(tmp_path):
    stone = Label(1, "stone", "#ffffff", 1)
    shapes = [Outline(stone, masks.encode(value == INDICES)) for value in (1, 2)]
    WRITERS["masks"].write(tmp_path, [stone], [TracedFrame("a", 2, 3, shapes, [], "train")])
    assert areas(sheets_in(tmp_path)[0]) == [("#1", 2), ("#1", 1)]
    put(tmp_path, "masks/a.png", Image.fromarray(np.ones((2, 3), np.uint8)))
    assert areas(sheets_in(tmp_path)[0]) == [("#1", 6)]
