import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from mlcore import masks
from mlcore.segmentation.pieces import contours, pieces, without_specks


@given(arrays(bool, (9, 14)), st.integers(1, 5))
def test_pieces_are_separate_objects_that_add_up_to_the_mask(mask, most):
    found = [masks.decode(counts, 9, 14) for counts in pieces(masks.encode(mask), 9, 14, most)]
    parts, count = ndimage.label(mask, np.ones((3, 3)))
    large = np.count_nonzero(np.bincount(parts.ravel())[1:] >= 12)
    assert min(most, large) <= len(found) <= min(most, count)
    assert all(each.any() for each in found)
    assert all(sum(each[parts == part].any() for each in found) == 1 for part in range(1, count + 1))
    assert (sum(found, np.zeros(mask.shape)) == mask).all()


def test_a_crumb_joins_the_object_beside_it_and_a_lone_one_stays_apart():
    mask = np.zeros((40, 40), bool)
    mask[:10, :10] = mask[:10, 11:15] = mask[11, 2] = mask[30, 30:32] = True
    assert [masks.area(each, 40, 40) for each in pieces(masks.encode(mask), 40, 40)] == [101, 40, 2]


def test_only_a_part_that_is_both_tiny_and_faint_is_a_speck():
    logits = np.full((100, 100), -5, np.float32)
    logits[:10, :10], logits[50, 50], logits[80, 80] = 0.5, 0.5, 4
    kept = without_specks(logits) > 0
    assert (kept.sum(), kept[50, 50], kept[80, 80]) == (101, False, True)


def test_contours_are_in_frame_pixels():
    mask = np.zeros((480, 1280), bool)
    mask[40:81, 800:1001] = True
    [loop] = contours(masks.encode(mask), 480, 1280)
    assert sorted(map(tuple, loop)) == [(800, 40), (800, 80), (1000, 40), (1000, 80)]
