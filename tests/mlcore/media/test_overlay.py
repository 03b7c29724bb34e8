import numpy as np
import pytest

from mlcore import masks
from mlcore.media.overlay import Overlay
from mlcore.synthetic import Clip


def test_an_outline_follows_its_stone_between_looks():
    picture = Clip(seed=1, outline="none").at(0).picture
    mask = np.zeros(picture.shape[:2], bool)
    mask[100:160, 100:180] = True
    overlay = Overlay({0: [("#00ff00", masks.encode(mask))]}, [], 320, 240)
    for step in range(6):
        painted = overlay.paint(step * 40, np.roll(picture, 4 * step, axis=1))
    rows, columns = np.nonzero((painted == (0, 255, 0)).all(2))
    assert [columns.min(), columns.max(), rows.min(), rows.max()] == pytest.approx([120, 200, 100, 160], abs=4)


@pytest.mark.parametrize(("width", "height"), [(16, 16), (900, 20), (20, 900)])
def test_odd_shapes_are_painted(width, height):
    picture = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    overlay = Overlay({0: [("#00ff00", masks.encode(np.ones((height, width), bool)))]}, [(0, "So far")], width, height)
    for time in (0, 40):
        painted = overlay.paint(time, picture.copy())
    assert painted.shape == picture.shape
    assert (painted != picture).any()
