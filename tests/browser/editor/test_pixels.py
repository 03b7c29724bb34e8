"""A mask sits on the pixels that it was drawn on, on the server and on the screen."""

import numpy as np
import pytest
from scipy import ndimage

from mlcore.sam.simulation import iou
from tests import factories
from tests.browser.editor.pictures import OBJECT, box, disc, picture, saved, screen


def _object_on(shown):
    return np.abs(shown - OBJECT).sum(axis=2) < 150


@pytest.mark.parametrize(
    ("size", "centre"), [((640, 360), (520, 90)), ((360, 640), (80, 530))], ids=["16:9", "portrait"]
)
def test_an_off_centre_object_zoomed_at_pixel_ratio_2(open_editor, study, size, centre):
    truth = disc(size, centre, 30)
    factories.frame(study, picture(truth))
    editor = open_editor(device_scale_factor=2)
    page = editor.page
    page.get_by_label("Preview").uncheck()
    editor.zoom(centre, 4)
    stage = page.locator("#stage").bounding_box()
    page.mouse.down(button="middle")
    page.mouse.move(stage["x"] + stage["width"] * 0.4, stage["y"] + stage["height"] * 0.6)
    page.mouse.up(button="middle")

    # The click goes where the screenshot shows the object, so no conversion of the editor's own is trusted.
    bare = screen(editor.ready())
    assert bare.shape[1] == 2 * stage["width"]
    row, column = ndimage.center_of_mass(_object_on(bare))
    page.mouse.click(stage["x"] + column / 2, stage["y"] + row / 2)
    [mask] = saved(editor.ready())
    assert iou(mask, truth) > 0.93
    assert ndimage.center_of_mass(mask) == pytest.approx(ndimage.center_of_mass(truth), abs=0.5)

    covered = (screen(editor) != bare).any(axis=2)
    assert iou(covered, _object_on(bare)) > 0.9
    assert ndimage.center_of_mass(covered) == pytest.approx((row, column), abs=3)


def test_a_plaque_10_pixels_wide_in_a_1080p_frame_is_clicked_when_zoomed(open_editor, study):
    size, centre = (1920, 1080), (1403, 312)
    plaque = disc(size, centre, 5)
    pixels = picture(plaque)
    pixels[disc(size, (1300, 400), 300) & ~plaque] = (205, 120, 115)
    factories.frame(study, pixels)
    editor = open_editor()
    editor.press("3")
    editor.zoom(centre, 14)
    editor.click(centre)
    [mask] = saved(editor)
    assert (editor.shapes, iou(mask, plaque) > 0.75) == (["plaque 1"], True)


def test_the_finest_brush_marks_the_pixel_under_it_and_undo_leaves_no_trace(open_editor, study):
    size = (320, 180)
    dot = box(size, 301, 17, 302, 18)
    factories.frame(study, picture(dot))
    editor = open_editor(device_scale_factor=2)
    editor.press("b", *"[" * 10)
    editor.zoom((301.5, 17.5), 10)
    editor.page.mouse.move(0, 0)
    bare, stage = screen(editor), editor.page.locator("#stage").bounding_box()
    row, column = ndimage.center_of_mass(_object_on(bare))
    editor.page.mouse.click(stage["x"] + column / 2, stage["y"] + row / 2)
    assert np.array_equal(saved(editor), [dot])

    editor.drag([(290, 20), (296, 30), (280, 33)])
    editor.press("Control+z", "Control+z")
    editor.page.mouse.move(0, 0)
    assert np.array_equal(screen(editor), bare)
