import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco

from mlcore import masks
from mlcore.errors import Refusal

any_mask = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40))


@given(any_mask)
def test_a_mask_survives_storage(mask):
    counts = masks.encode(mask)
    masks.check(counts, *mask.shape)
    assert np.array_equal(masks.decode(counts, *mask.shape), mask)
    assert masks.area(counts, *mask.shape) == mask.sum()


@given(any_mask)
def test_counts_for_another_size_are_refused(mask):
    with pytest.raises(Refusal):
        masks.check(masks.encode(mask), mask.shape[0] + 1, mask.shape[1])


@given(st.text("0123456789:;<=>?@ABOPo`é\0", max_size=6))
def test_whatever_is_accepted_decodes_to_its_area(counts):
    try:
        masks.check(counts, 3, 4)
    except Refusal:
        return
    assert masks.decode(counts, 3, 4).sum() == masks.area(counts, 3, 4)


@given(arrays(bool, (3, 9, 7)))
def test_overlap_counts_pixels(three):
    first, second = three[0] | three[1], three[2]
    counted = masks.overlap([masks.encode(three[0]), masks.encode(three[1])], [masks.encode(second)], 9, 7)
    assert counted == (first.sum(), second.sum(), (first & second).sum())


def test_long_runs_and_bounds():
    mask = np.zeros((4000, 6000), bool)
    mask[10:3000, 5000:5990] = True
    masks.check(masks.encode(mask), 4000, 6000)
    assert masks.bounds(masks.encode(mask), 4000, 6000) == (5000, 10, 5990, 3000)


def test_a_higher_order_covers_a_lower_one():
    plaque, papilla = np.array([[False, True, False]]), np.array([[True, True, False]])
    assert masks.flatten([(9, 1, plaque), (2, 7, papilla)], 1, 3).tolist() == [[7, 1, 0]]


def test_an_empty_run_is_refused_since_it_would_spoil_boxes_and_unions():
    counts = coco.frPyObjects({"size": [3, 4], "counts": [2, 0, 4, 6]}, 3, 4)["counts"].decode()
    with pytest.raises(Refusal, match="run of no pixels"):
        masks.check(counts, 3, 4)
