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
    assert len(found) == min(most, ndimage.label(mask, np.ones((3, 3)))[1])
    assert (sum(found, np.zeros(mask.shape)) == mask).all()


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
