import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlcore import synthetic
from mlcore.sam import encoder, graphs
from mlcore.sam.decoder import Decoder, Prompt
from mlcore.sam.mending import Point
from mlcore.sam.placement import Placement
from mlcore.sam.simulation import iou
from mlcore.sam.variants import variant

CROP = (80, 0, 560, 360)


def disc(x, y, radius):
    return cv2.circle(np.zeros((360, 640), np.uint8), (int(x), int(y)), radius, 1, -1) > 0


def clicker(picture, crop=CROP):
    decoder, embedding = Decoder(graphs.decoder_graph(variant()).read_bytes()), encoder.load().embed(picture, crop)
    placement = Placement(variant(), crop)
    return lambda *points, **more: list(decoder.masks(embedding, placement, Prompt(points, **more), picture.shape[:2]))


SCENE = synthetic.scene(1, "uric acid", 640, 360)
STONE = SCENE.mask()
ROWS, COLUMNS = np.nonzero(STONE)
MIDDLE = Point(COLUMNS.mean(), ROWS.mean(), True)


@pytest.fixture(scope="module")
def click():
    return clicker(SCENE.picture)


def test_a_point_or_a_box_finds_the_stone(click):
    found = click(MIDDLE)
    assert len(found) == 3
    assert iou(found[0], STONE) > 0.93
    assert iou(click(box=(COLUMNS.min(), ROWS.min(), COLUMNS.max() + 1, ROWS.max() + 1))[0], STONE) > 0.93


def test_a_click_mends_its_own_fault_and_keeps_everything_else(click):
    x, y = COLUMNS.min(), ROWS[COLUMNS.argmin()]
    bite, lobe = disc(x, y, 30) & STONE, disc(COLUMNS.max(), ROWS[COLUMNS.argmax()], 30) & ~STONE
    hole, island = disc(MIDDLE.x + 15, MIDDLE.y, 5), disc(120, 30, 6)
    drawn = (STONE & ~bite & ~hole) | lobe | island

    filled = click(Point(x + 15, y, True), mask=drawn)[0]
    assert filled[bite].mean() > 0.85
    assert (filled >= drawn).all()
    assert np.array_equal(filled[:, int(MIDDLE.x) + 5 :], drawn[:, int(MIDDLE.x) + 5 :])

    trimmed = click(Point(COLUMNS.max() + 15, ROWS[COLUMNS.argmax()], False), mask=filled)[0]
    assert trimmed[lobe].mean() < 0.15
    assert trimmed[island].all()
    assert not trimmed[hole].any()
    assert iou(trimmed, STONE) > 0.93


def test_holes_and_islands_are_kept():
    ring, dot = disc(250, 170, 100) & ~disc(250, 170, 45), disc(470, 90, 35)
    picture = np.where((ring | dot)[..., None], np.uint8([230, 200, 90]), np.uint8([120, 40, 40]))
    found = clicker(picture)(Point(175, 170, True), Point(250, 170, False), Point(470, 90, True))[0]
    assert iou(found, ring | dot) > 0.95


def test_a_box_redraws_a_shape_only_inside_itself(click):
    box = (COLUMNS.min() - 5, ROWS.min() - 5, COLUMNS.max() + 5, ROWS.max() + 5)
    island = disc(120, 30, 6)
    found = click(box=box, mask=disc(MIDDLE.x, MIDDLE.y, 20) | island)[0]
    assert found[island].all()
    assert iou(found & ~island, STONE) > 0.93


points = st.builds(Point, st.floats(-20, 660), st.floats(-20, 380), st.booleans())


@settings(max_examples=30)
@given(st.lists(points, min_size=1, max_size=5, unique_by=lambda point: (point.x // 1, point.y // 1)), st.booleans())
def test_every_point_is_obeyed_and_nothing_changes_outside_the_crop(click, points, is_refining):
    before = disc(100, 180, 90) if is_refining else np.zeros_like(STONE)
    kept = before.copy()
    for found in click(*points, mask=before if is_refining else None):
        assert np.array_equal(found[:, :80], kept[:, :80])
        assert not found[:, 560:].any()
        assert all(found[int(y), int(x)] == include for x, y, include in points if 80 <= x < 560 and 0 <= y < 360)
    assert np.array_equal(before, kept)
