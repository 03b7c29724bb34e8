import numpy as np
import pytest

from mlcore import masks
from mlcore.formats.matching import Pictures
from mlcore.formats.settling import BACKGROUND, settle
from mlcore.formats.sheets import Shape, Sheet

PICTURES = Pictures(["p1/images/1.jpg", "p2/images/1.jpg", "p2/images/2.jpg", "Néph.v2.PNG", "x.jpg", "x.png", "1.2.3"])


@pytest.mark.parametrize(
    ("stated", "source", "names"),
    [
        ("C:\\Users\\lab\\p2\\1.jpg", "a.json", ["p2/images/1.jpg"]),
        ("1.jpg", "p1/a.json", ["p1/images/1.jpg"]),
        ("1.jpg", "a.json", ["p1/images/1.jpg", "p2/images/1.jpg"]),
        ("p1/2.jpg", "a.json", []),
        ("/data/upload/7/2.jpg", "a.json", ["p2/images/2.jpg"]),
        ("ne\u0301ph.v2.jpg", "a.json", ["Néph.v2.PNG"]),
        ("x.png", "a.json", ["x.png"]),
        ("images/x.png", "masks/x.png", ["x.jpg", "x.png"]),
        ("images/1.2.3.png", "masks/1.2.3.png", ["1.2.3"]),
        ("1.2.4", "a.json", []),
    ],
)
def test_a_picture_is_found_by_the_end_of_its_path(stated, source, names):
    assert PICTURES.match(Sheet(stated), source).names == names


def shape(label, *rows, layer=0):
    return Shape(label, masks.encode(np.isin(np.arange(4), rows)[:, None]), layer)


def settled(shapes, omissions=(), flip=False):
    labels = {"papilla": 2, "plaque": 3, "_background_": BACKGROUND}
    result = settle(shapes, omissions, labels, labels=labels, orders={2: 1, 3: 2}, size=(4, 1), flip=flip)
    return [np.flatnonzero(masks.decode(one.mask, 4, 1)).tolist() for _, one in result.shapes], result.traced


def test_a_plaque_lies_on_a_whole_papilla():
    assert settled([shape("papilla", 0, 1, 2), shape("plaque", 1, layer=1)]) == ([[0, 1, 2], [1]], {2, 3})


def test_a_later_shape_cuts_where_label_order_would_hide_it():
    shapes = [shape("plaque", 0, 1), shape("papilla", 1, 2, 3, layer=1), shape("_background_", 2, layer=2)]
    assert settled(shapes)[0] == [[0], [1, 3]]


def test_flipping():
    assert settled([shape("plaque", 0)], flip=True)[0] == [[3]]


@pytest.mark.parametrize(
    ("shapes", "omissions", "traced"),
    [
        ([], ["plaque"], {2}),
        ([], ["*"], set()),
        ([shape("#7", 0)], [], set()),
        ([shape("guide wire", 0)], [], {2, 3}),
    ],
)
def test_what_was_left_out_is_not_fully_traced(shapes, omissions, traced):
    assert settled(shapes, omissions)[1] == traced
