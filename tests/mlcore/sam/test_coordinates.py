import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlcore.sam.mending import common
from mlcore.sam.placement import Placement
from mlcore.sam.tiles import tile
from mlcore.sam.variants import variant

families = st.sampled_from([variant(), variant("sam-vit-b")])


@st.composite
def boxes(draw, low=0, high=300, sides=(40, 700)):
    left, top = draw(st.integers(low, high)), draw(st.integers(low, high))
    return left, top, left + draw(st.integers(*sides)), top + draw(st.integers(*sides))


def centre(weights):
    rows, columns = np.indices(weights.shape) + 0.5
    return np.array([np.average(columns, weights=weights), np.average(rows, weights=weights)])


@given(families, boxes(), st.sampled_from("CF"))
def test_pictures_masks_and_points_land_in_one_place_and_come_back(family, crop, order):
    placement, (left, top, right, bottom) = Placement(family, crop), crop
    mask = np.zeros((bottom + 7, right + 11), bool, order)
    mask[top + 5 : (top + bottom) // 2, (left + right) // 2 : right - 9] = True
    expected = placement.points(centre(mask))

    square = placement.picture(np.dstack([mask * np.uint8(255)] * 3))
    cells = placement.shrink(mask, 128)
    assert centre(square[..., 0] > 127) == pytest.approx(expected, abs=1)
    assert centre(cells) * family.size / 128 == pytest.approx(expected, abs=1.5)
    assert centre(placement.enlarge(cells, *mask.shape, outside=0)) == pytest.approx(centre(mask), abs=0.8)


@given(families, boxes(), boxes(0, 30, (20, 120)))
def test_a_window_is_part_of_the_whole_enlargement(family, crop, cells):
    placement, scores = Placement(family, crop), np.random.default_rng(0).random((128, 128), np.float32)
    if window := common(placement.window(cells, 128), crop):
        left, top, right, bottom = window
        whole = placement.enlarge(scores, crop[3], crop[2])
        assert np.abs(placement.enlarge_window(scores, window) - whole[top:bottom, left:right]).max() < 0.04


@given(boxes(sides=(1, 2000)), boxes(-200, 900, (1, 600)))
def test_a_tile_covers_what_is_seen_and_stays_in_the_crop(crop, visible):
    chosen, seen = tile(crop, visible), common(crop, visible)
    assert common(chosen, crop) == chosen
    assert common(chosen, seen) == seen if seen else chosen == crop


def test_panning_reuses_tiles_and_little_zoom_uses_the_whole_field():
    crop = (420, 0, 1500, 1080)
    assert len({tile(crop, (800 + pan, 400, 1040 + pan, 535)) for pan in range(60)}) <= 3
    assert tile(crop, (480, 270, 1440, 810)) == crop
