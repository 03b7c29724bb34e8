from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlcore import masks
from mlcore.composition import handcrafted, patches
from mlcore.composition.base import Cohort
from mlcore.examples import KnownStone, LoadedShot, Sighting

BROWN, BLUE = (150, 100, 60), (60, 90, 200)


def sighting(mask, picture=None):
    picture = np.full((*mask.shape, 3), BROWN, np.uint8) if picture is None else picture
    return Sighting(LoadedShot(picture), masks.encode(mask))


def corners(cut):
    return [(patch.place[0].start, patch.place[1].start) for patch in cut]


def test_a_large_stone_gets_the_papers_grid():
    cut = patches.cut(sighting(np.pad(np.ones((256, 728), bool), 5)), 256, 8)
    assert corners(cut) == [(5, 5), (5, 241), (5, 477)]
    assert cut[0].pixels.shape == (256, 256, 3)


@given(st.integers(10, 70), st.integers(10, 70), st.integers(0, 150), st.integers(16, 100))
def test_patches_are_nine_tenths_stone_and_overlap_by_at_most_20_pixels(down, across, centre, size):
    rows, columns = np.ogrid[:150, :150]
    mask = ((rows - centre) / down) ** 2 + ((columns - 75) / across) ** 2 < 1
    cut, spare = (patches.cut(sighting(mask), size, 64, is_spare=each) for each in (False, True))
    for patch in cut + spare:
        assert mask[patch.place].mean() >= 0.9
        assert (patch.is_stone == mask[patch.place]).all()
        assert patch.is_stone.shape == cut[0].is_stone.shape <= (size, size)
    for one, other in combinations(corners(cut), 2):
        assert len(cut[0].pixels) - np.abs(np.subtract(one, other)).max() <= 20
    assert not set(corners(cut)) & set(corners(spare))


def test_a_blue_fibre_is_not_stone_but_glare_is():
    picture = np.full((32, 100, 3), BROWN, np.uint8)
    picture[:, :30], picture[:, 32:] = (245, 245, 255), BLUE
    assert [column <= 3 for _, column in corners(patches.cut(sighting(np.ones((32, 100), bool), picture), 32, 8))] == [
        True
    ]
    assert patches.cut(sighting(np.ones((32, 40), bool), picture[:, 60:]), 32, 8) == []


def test_the_size_shrinks_to_what_nine_stones_in_ten_hold():
    def size(*sides):
        stones = [KnownStone([sighting(np.ones((side, side), bool))], "ab"[n % 2], n) for n, side in enumerate(sides)]
        return patches.cohort_and_size(stones, {"view": "mixed", "patch_size": 256})[1]

    assert (size(*[300] * 4), size(*[300] * 10, 40), size(300, 300, 130, 70)) == (256, 256, 64)


@pytest.mark.parametrize(
    ("balance", "few", "many"),
    [("none", [1, 2], 6), ("under-sample", [1, 2], 2), ("over-sample", [-2, -1, 1, 1, 2, 2], 6)],
)
def test_over_sampling_adds_spare_patches_before_it_repeats_any(balance, few, many):
    cohort = Cohort([KnownStone([], name, patient) for patient, name in enumerate("aabb", 1)], ["a", "b"], {})

    def rows_of(stone, is_spare):
        return np.full((1 if stone.composition == "a" else 3, 1), -stone.patient if is_spare else stone.patient)

    rows, classes = patches.balanced(cohort, rows_of, balance, 0)
    assert sorted(rows[classes == 0, 0]) == few
    assert (rows[classes == 1] > 2).sum() == (classes == 1).sum() == many


def filled(picture, is_stone=None):
    """The bins that are not empty."""
    picture = np.uint8(picture)
    found = handcrafted.describe(picture, np.ones(picture.shape[:2], bool) if is_stone is None else is_stone)
    assert found.shape == (40,)
    return {int(index): pytest.approx(found[index]) for index in np.flatnonzero(found)}


def grey(levels):
    return np.dstack([levels] * 3)


def test_a_flat_patch_has_no_energy_and_eight_bright_neighbours():
    assert filled(np.full((9, 9, 3), BROWN)) == {0: 1, 10: 1, 20: 1, 38: 1}


def test_a_ramp_by_hand():
    # V rises by 20/255 = 0.078 over two pixels, between 1/16 and 1/8: bin 6. Five of the eight points are no darker.
    assert filled(grey(np.tile(np.arange(10, 100, 10), (9, 1)))) == {0: 1, 10: 1, 26: 1, 35: 1}


def test_energy_by_hand():
    hsv = np.zeros((5, 5, 3), np.float32)
    hsv[2, 1], hsv[2, 3], hsv[3, 2] = (0.99, 0.1, 0.2), (0.02, 0.4, 0.2), (0.04, 0.4, 0.7)
    assert handcrafted.energies(hsv)[0, 0] == pytest.approx([0.05, 0.5, 0.7], abs=1e-6)


def test_hue_and_saturation_edges_by_hand():
    picture = np.full((5, 8, 3), (200, 0, 0))
    # From red to a paler yellow: hue moves by 60/360, in bin 7, and saturation by 0.4, in bin 8. Two of four see it.
    picture[:, 4:] = (200, 200, 80)
    assert filled(picture) == {0: 0.5, 7: 0.5, 10: 0.5, 18: 0.5, 20: 1, 38: 1}


def test_patterns_by_hand():
    peak, line, corner = np.zeros((3, 5, 5), np.uint8)
    peak[2, 2], line[2], corner[2:, 2:] = 9, 9, 9
    assert [handcrafted.patterns(each).item() for each in (peak, line, corner)] == [0, 9, 3]


@given(st.integers(0, 1000))
def test_features_ignore_quarter_turns_and_what_is_not_stone(seed):
    random = np.random.default_rng(seed)
    picture, is_stone = random.integers(100, 110, (16, 16, 3)), np.ones((16, 16), bool)
    is_stone[:5, :5] = False
    assert filled(np.rot90(picture * is_stone[..., None]), np.rot90(is_stone)) == filled(picture, is_stone)


def test_the_ablations_columns():
    assert handcrafted.columns("LBP+eH").tolist() == [*range(10), *range(30, 40)]
    assert handcrafted.columns("LBP+eHSV").tolist() == list(range(40))
