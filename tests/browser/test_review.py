import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from annotate.review.models import Review
from annotate.review.services import decisions
from annotate.studies.models import Role
from annotate.tracing.services import finishing, revisions
from benchmarks.editor_driver import Editor
from tests import factories
from tests.reviewing import double_read, fresh, waiting

GREY = np.full((90, 160, 3), 100, np.uint8)


class Room:
    def __init__(self, open_page):
        self.study = factories.study()
        self.tracer, self.reviewer = factories.member(self.study), factories.member(self.study, Role.REVIEWER)
        self.page = open_page(self.reviewer, device_scale_factor=2)

    def submit(self, count=1, **options):
        return [waiting(self.study, self.tracer, picture=GREY, **options) for _ in range(count)]

    def go(self, path="review/"):
        self.page.goto(f"/studies/{self.study.slug}/{path}")

    def showing(self, tracing):
        self.page.wait_for_selector(f'.review-card[data-frame="{tracing.frame_id}"][data-ready]')

    def press(self, key, said=None):
        self.page.keyboard.press(key)
        if said:
            expect(self.page.locator("#said")).to_contain_text(said)

    def on_screen(self, x, y):
        """Where the picture, and not its overlay, puts a frame pixel."""
        box = self.page.locator(".review-card:visible image").first.bounding_box()
        return box["x"] + x * box["width"] / 160, box["y"] + y * box["height"] / 90

    def is_painted(self, x, y):
        left, top = self.on_screen(x, y)
        shot = self.page.screenshot(clip={"x": left, "y": top, "width": 1, "height": 1})
        return Image.open(io.BytesIO(shot)).convert("RGB").getpixel((0, 0)) != (100, 100, 100)


@pytest.fixture
def room(open_page):
    return Room(open_page)


def test_one_key_a_frame_with_pass_over_and_undo(room):
    passed, *rest = room.submit(8)
    room.go()
    room.showing(passed)
    room.press("f")
    for tracing in rest:
        room.showing(tracing)
        room.press("a", f"Approved frame {tracing.frame_id}.")
    expect(room.page.get_by_text("You have reached the end")).to_be_visible()
    expect(room.page.locator("#left")).to_have_text("1 to review")

    room.press("z", "Undid")
    room.showing(rest[-1])
    room.press("d")
    room.showing(passed)
    assert [fresh(each).state for each in (passed, *rest)] == ["submitted", *["approved"] * 6, "submitted"]

    room.page.keyboard.down("a")
    room.showing(rest[-1])
    room.page.keyboard.down("a")
    expect(room.page.locator("#said")).to_contain_text(f"Approved frame {passed.frame_id}.")
    expect(room.page.locator("#left")).to_have_text("1 to review")


def test_the_overlay_and_a_pinned_comment_sit_on_their_pixels_when_zoomed(room):
    (tracing,) = room.submit(box=(110, 20, 130, 30))
    room.go()
    room.showing(tracing)
    width = room.on_screen(160, 0)[0] - room.on_screen(0, 0)[0]
    room.page.mouse.move(*room.on_screen(112, 22))
    room.page.mouse.wheel(0, -1000)
    room.page.wait_for_function("() => document.querySelector('.picture').viewBox.baseVal.height < 50")
    assert room.on_screen(160, 0)[0] - room.on_screen(0, 0)[0] > 2 * width
    assert [room.is_painted(*place) for place in ((110.5, 20.5), (109.5, 20.5), (110.5, 19.5))] == [True, False, False]
    room.press("h")
    assert not room.is_painted(110.5, 20.5)

    room.press("r")
    room.page.mouse.click(*room.on_screen(115.5, 24.5))
    room.page.keyboard.type("a hard edge")
    room.press("Enter", "Returned")
    review = Review.objects.get(revision=tracing.head)
    assert (review.decision, review.comment) == ("returned", "a hard edge")
    assert review.pin == pytest.approx({"x": 115.5, "y": 24.5}, abs=0.2)


def test_a_decision_that_is_not_recorded_says_so(room):
    first, second = room.submit(2)
    # Set before the page loads: Chromium takes a moment to apply a route to a page that is open.
    room.page.route("**/approve/", lambda route: route.abort())
    room.go()
    room.showing(first)
    room.press("a")
    expect(room.page.get_by_role("alert")).to_contain_text("out of reach")
    room.page.unroute("**/approve/")
    room.showing(first)
    finishing.take_back(tracing=first)
    room.press("a")
    expect(room.page.get_by_role("alert")).to_contain_text("has changed")
    room.showing(second)
    assert fresh(first).state == "returned"


def test_a_key_meant_for_the_next_frame_does_not_approve_one_whose_return_failed(room):
    first, second = room.submit(2)
    room.go()
    room.showing(first)
    room.page.evaluate("""new MutationObserver(() => document.querySelector("#trouble").hidden ||
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "a", bubbles: true }))
    ).observe(document.querySelector("#trouble"), { attributes: true })""")
    room.page.route("**/return/", lambda route: route.abort(), times=1)
    room.page.wait_for_timeout(300)  # Chromium takes a moment to apply a route to an open page
    room.press("r")
    room.page.keyboard.type("Too wide")
    room.press("Enter")
    expect(room.page.get_by_role("alert")).to_contain_text("out of reach")
    room.showing(first)
    room.press("r")
    room.press("Enter", "Returned")
    assert (fresh(first).head.reviews.get().comment, fresh(second).state) == ("Too wide", "submitted")


def test_settling_a_double_read_by_choosing_and_by_correcting(room):
    other = factories.member(room.study)
    chosen, corrected = (double_read(room.study, room.tracer, other, picture=GREY) for _ in range(2))
    room.go()
    room.showing(chosen[0])
    expect(room.page.locator(".version:visible")).to_have_count(2)
    room.press("2", "Approved")
    assert [fresh(each).state for each in chosen] == ["superseded", "approved"]

    room.showing(corrected[0])
    room.press("c")
    room.page.wait_for_url("**/trace/**")
    editor = Editor(room.page).ready()
    editor.press("b")
    editor.drag([(100, 60), (120, 60)])
    editor.press("Enter")
    expect(room.page.get_by_text("Nothing to review")).to_be_visible()
    truth = fresh(corrected[0])
    assert (truth.state, truth.head.author) == ("approved", room.reviewer)
    assert sum(shape.area for shape in truth.head.shapes.all()) > 300


def test_the_contact_sheet_approves_the_chosen_as_they_were_seen(room):
    left_out, changed, approved = room.submit(3)
    room.go("review/sheet/")
    room.press("a")
    room.page.locator(".thumb .picture").first.click()
    expect(room.page.get_by_text("2 of 3 chosen")).to_be_visible()
    finishing.take_back(tracing=changed)
    factories.submitted(changed.frame, room.tracer, [factories.shape(changed.frame, (0, 0, 9, 9))])
    room.press("Shift+A")
    expect(room.page.get_by_text("1 frame approved.")).to_be_visible()
    expect(room.page.get_by_text("1 frame left as before.")).to_be_visible()
    assert [fresh(each).state for each in (left_out, changed, approved)] == ["submitted", "submitted", "approved"]


def test_a_conflicting_save_is_restored_from_the_history_after_reopening(room):
    (tracing,) = room.submit()
    late = revisions.Content([factories.shape(tracing.frame, (10, 5, 40, 20))])
    revisions.save(tracing=tracing, author=room.tracer, base=tracing.head_id, content=late)
    decisions.approve(revision=tracing.head, reviewer=room.reviewer)
    room.go("frames/")
    room.page.locator(".thumb a").click()
    conflict = room.page.locator(".steps li", has_text="Conflict").get_by_role("link").first
    conflict.click()
    expect(room.page.get_by_role("cell")).to_have_text(["stone", "300", "150", "0", "450", "0.800"])
    assert room.page.locator("path.gained").evaluate("path => [path.getBBox().x, path.getBBox().width]") == [30, 10]
    expect(room.page.get_by_role("button", name="Restore")).to_have_count(0)

    room.page.on("dialog", lambda dialog: dialog.accept())
    room.page.get_by_role("button", name="Reopen").click()
    expect(room.page.get_by_text("Reopened.")).to_be_visible()
    conflict.click()
    room.page.get_by_role("button", name="Restore this version").click()
    expect(room.page.get_by_text("Restored.")).to_be_visible()
    assert (fresh(tracing).state, fresh(tracing).head.shapes.get().area) == ("submitted", 450)
