import numpy as np
import pytest
from playwright.sync_api import expect

from annotate.cases.models import Specimen
from annotate.tracing.models import Assignment, Tracing
from annotate.tracing.services import queue
from mlcore.sam.simulation import iou
from tests import factories
from tests.browser.editor.pictures import TISSUE, box, disc, head, picture, saved, screen

SIZE = (320, 240)
LEFT, RIGHT = disc(SIZE, (80, 110), 40), disc(SIZE, (230, 130), 35)


@pytest.fixture
def frame(study):
    return factories.frame(study, picture(LEFT | RIGHT))


def _corners(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _polygon(editor, *edges, button="left"):
    for corner in _corners(*edges):
        editor.click(corner, button)
    editor.press("Enter")


def test_sam_previews_includes_excludes_cycles_and_takes_boxes(open_editor, frame):
    editor = open_editor()
    bare = screen(editor)
    with editor.page.expect_response("**/clicks/"):
        editor.hover((80, 110))
    editor.painted()
    assert ((screen(editor) != bare).any(), editor.shapes) == (True, [])

    asked = []
    editor.page.on("request", lambda request: "/clicks/" in request.url and asked.append(request.post_data_json))
    editor.click((80, 110))
    assert {question["most"] for question in asked} == {1}
    assert {question["label"] for question in asked if question["points"]} == {frame.study.labels.first().pk}
    [first] = saved(editor)
    assert iou(first, LEFT) > 0.93
    editor.press("m")
    assert editor.ready() and asked[-1]["most"] == 3
    assert not np.array_equal(saved(editor), [first])
    editor.press("Control+z")

    editor.click((230, 130))
    assert iou(saved(editor)[0], LEFT | RIGHT) > 0.9
    editor.click((230, 130))
    assert np.array_equal(saved(editor), [first])
    editor.press("Control+z")
    editor.click((240, 140), "right")
    assert not saved(editor)[0][140, 240]
    editor.press("Escape")
    assert editor.shapes == []

    editor.drag([(35, 65), (125, 155)])
    editor.drag([(190, 90), (270, 170)])
    assert [iou(mask, truth) > 0.93 for mask, truth in zip(saved(editor), (LEFT, RIGHT), strict=True)] == [True, True]
    editor.press("n", "w", "Escape")
    assert len(editor.shapes) == 2, "Esc took back the clicks of a finished shape"
    assert {shape.origin for shape in head(editor).shapes.all()} == {"click"}


def test_a_click_mends_a_prefill_and_one_key_accepts_the_next(open_editor, study, frame):
    second = factories.frame(study, picture(RIGHT))
    half = LEFT & box(SIZE, 0, 0, 85, 240)
    prefills = [factories.shape(frame, half, origin="model"), factories.shape(second, RIGHT, origin="model")]
    queue.assign(
        study, [Assignment(frame=each, prefill=[shape]) for each, shape in zip((frame, second), prefills, strict=True)]
    )
    editor = open_editor()
    editor.click((105, 110))
    [mended] = saved(editor)
    assert iou(mended, LEFT) > 0.9

    editor.submit()
    expect(editor.page.get_by_role("button", name="Accept and submit")).to_be_visible()
    expect(editor.page.get_by_text("1 submitted in this sitting")).to_be_visible()
    editor.page.get_by_role("button", name="Delete all").click()
    editor.painted()
    assert editor.shapes == []
    editor.press("Control+z")
    assert editor.shapes == ["stone 1"]
    editor.submit()
    accepted = Tracing.objects.get(frame=second, state="submitted").head.shapes.get()
    assert (accepted.mask, accepted.origin) == (prefills[1]["mask"], "model")
    expect(editor.page.get_by_role("heading", name="No frame is waiting")).to_be_visible()
    spent = Tracing.objects.get(frame=frame)
    assert (spent.clicks, spent.active_ms > 0) == (1, True)


def test_hand_tools_keep_holes_and_islands_and_undo_covers_them(open_editor, frame):
    editor = open_editor()
    editor.press("g")
    _polygon(editor, 20, 20, 120, 100)
    _polygon(editor, 40, 40, 60, 60, button="right")
    editor.press("r")
    editor.drag(_corners(200, 30, 260, 70))
    outlined = box(SIZE, 20, 20, 120, 100) & ~box(SIZE, 40, 40, 60, 60) | box(SIZE, 200, 30, 260, 70)
    assert np.array_equal(saved(editor), [outlined])

    editor.press("b")
    editor.drag([(50, 200), (150, 200)])
    editor.press("e")
    editor.drag([(100, 180), (100, 220)])
    [painted] = saved(editor)
    assert (painted[200, [44, 50, 90, 100, 150, 156]].tolist(), painted[[194, 197, 203, 206], 70].tolist()) == (
        [False, True, True, False, True, False],
        [False, True, True, False],
    )
    editor.press("Control+z", "Control+z")
    assert np.array_equal(saved(editor), [outlined])
    editor.press("Control+Shift+z", "Control+y")
    assert np.array_equal(saved(editor), [painted])


def test_labels_confinement_and_the_shape_list(open_editor, frame):
    chosen = [Specimen.objects.create(procedure=frame.recording.procedure, name=name) for name in "AB"][1]
    editor = open_editor()
    page = editor.page
    editor.press("r", "2")
    editor.drag(_corners(20, 20, 120, 100))
    editor.press("3")
    editor.drag(_corners(100, 80, 160, 140))
    editor.press("c", "4")
    editor.drag(_corners(100, 10, 160, 30))
    assert editor.shapes == ["papilla 1", "plaque 2", "plug 3"]
    assert np.array_equal(saved(editor)[1:], [box(SIZE, 100, 80, 120, 100), box(SIZE, 100, 10, 160, 30)])
    expect(page.get_by_role("button", name="plaque 2 400 px")).to_be_visible()

    page.locator("select[name=label]:visible").select_option(label="stone")
    page.locator("select[name=specimen]:visible").select_option(label="B")
    editor.press("v", "v")
    stone = head(editor).shapes.get(number=3)
    assert (stone.label.name, stone.view, stone.specimen) == ("stone", "section", chosen)

    page.get_by_label("Lock papilla 1").click()
    editor.press("n", "e")
    editor.drag([(30, 30), (60, 60)])
    editor.press("a")
    editor.click((110, 90))
    editor.press("Delete")
    assert [mask.sum() for mask in saved(editor)] == [8000, 1200]


def test_view_settings_change_the_screen_and_not_the_tracing(open_editor, frame):
    editor = open_editor()
    page = editor.page
    stage = page.locator("#stage").bounding_box()

    def colour():
        x, y = editor.on_screen((160, 30))
        return screen(editor)[int(y - stage["y"]), int(x - stage["x"])].tolist()

    editor.press("r")
    editor.drag(_corners(130, 10, 190, 50))
    revision = head(editor)
    assert colour() != list(TISSUE)
    editor.press("h")
    assert colour() == list(TISSUE)
    editor.press("h", "o")
    assert colour() == list(TISSUE)
    for name, expected in {"Brightness": 90, "Contrast": 26, "Gamma": 97}.items():
        page.get_by_label(name, exact=True).fill("1.5")
        assert colour()[1] == pytest.approx(expected, abs=2)
        page.get_by_role("button", name="Reset").click()

    fitted = editor.on_screen((0, 0))
    editor.press("s", "n", "+")
    assert editor.on_screen((0, 0)) != fitted
    page.mouse.dblclick(*editor.on_screen((80, 110)))
    assert (editor.ready().on_screen((0, 0)), editor.shapes) == (fitted, ["stone 1"])
    for key, words in {"?": "Carry shapes forward", "p": "follow the visible edge"}.items():
        editor.press(key)
        expect(page.get_by_role("dialog")).to_contain_text(words)
        editor.press(key)
        expect(page.get_by_role("dialog")).to_have_count(0)
    assert head(editor).shape_data() == revision.shape_data()


def test_a_pen_with_no_buttons_does_everything_and_a_palm_does_nothing(open_editor, frame):
    editor = open_editor(has_touch=True)
    page = editor.page
    devtools = page.context.new_cdp_session(page)

    def pen(*path):
        for kind, place in [("Pressed", path[0]), *(("Moved", each) for each in path[1:]), ("Released", path[-1])]:
            x, y = editor.on_screen(place)
            event = {"type": f"mouse{kind}", "x": x, "y": y, "button": "left", "clickCount": 1, "pointerType": "pen"}
            devtools.send("Input.dispatchMouseEvent", event)
        editor.ready()

    page.touchscreen.tap(*editor.on_screen((80, 110)))
    assert editor.ready().shapes == []
    pen((80, 110), (84, 110.5))
    pen((230, 130))
    page.get_by_role("button", name="Remove").tap()
    pen((240, 140))
    [mask] = saved(editor)
    assert (mask[110, 80], mask[140, 240]) == (True, False)
    page.get_by_role("button", name="Finish shape").tap()
    page.get_by_role("button", name="Brush").tap()
    pen((20, 220), (90, 220))
    assert saved(editor)[1][220, 20:90].all()
    page.get_by_role("button", name="Submit", exact=False).first.tap()
    expect(page.get_by_role("heading", name="No frame is waiting")).to_be_visible()
