import numpy as np
import pytest
from django.conf import settings
from playwright.sync_api import expect

from annotate.review.services.decisions import approve
from annotate.tracing.models import Revision, Tracing
from benchmarks.editor_driver import PATIENCE_MS, Editor
from tests import factories
from tests.browser.editor.pictures import box, picture, saved

SIZE = (320, 240)
FIRST, SECOND = (20, 20, 80, 60), (200, 150, 260, 220)
SAVES = "**/revisions/"


@pytest.fixture
def editor(open_editor, study):
    factories.frame(study, picture(box(SIZE, *FIRST)))
    return open_editor()


def _draw(editor, edges):
    left, top, right, bottom = edges
    editor.press("r", "n")
    editor.drag([(left, top), (right, top), (right, bottom), (left, bottom)])


def _has(editor, *boxes):
    return np.array_equal(saved(editor), [box(SIZE, *edges) for edges in boxes])


def _another_tab(editor, study):
    return Editor(editor.page.context.new_page()).open(study.slug)


def test_a_reload_keeps_unsent_edits_and_an_open_polygon(editor):
    editor.page.route(SAVES, lambda route: route.abort())
    _draw(editor, FIRST)
    editor.saving_is("offline")
    editor.press("g", "n")
    for corner in [(200, 150), (260, 150), (260, 220), (200, 220)]:
        editor.click(corner)
    warnings = []
    editor.page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    editor.page.reload()
    expect(editor.page.get_by_text("The server is out of reach.")).to_be_visible()
    editor.page.unroute(SAVES)
    assert _has(editor, FIRST, SECOND)
    assert (warnings, editor.shapes) == (["beforeunload"], ["stone 1", "stone 2"])


def test_a_closed_tab_keeps_its_edits_for_that_person_alone(editor, study, tracer, server):
    context = editor.page.context
    context.set_offline(True)
    _draw(editor, FIRST)
    editor.saving_is("offline")
    editor.page.close()
    context.set_offline(False)

    def visit_as(user):
        context.add_cookies([{"name": n, "value": v, "url": server.address} for n, v in server.cookies(user).items()])
        return _another_tab(editor, study)

    assert visit_as(factories.member(study)).frame is None
    assert not Revision.objects.filter(tracing__study=study).exists()
    again = visit_as(tracer)
    assert _has(again, FIRST)
    assert again.page.evaluate("localStorage.length") == 0


def test_work_goes_on_without_a_network_and_is_submitted_when_it_returns(editor, study):
    editor.page.context.set_offline(True)
    editor.click((50, 40))
    expect(editor.page.locator("#message")).to_contain_text("out of reach")
    _draw(editor, FIRST)
    editor.saving_is("offline")
    _draw(editor, SECOND)
    editor.press("Enter")
    editor.page.context.set_offline(False)
    expect(editor.page.get_by_role("heading", name="No frame is waiting")).to_be_visible()
    tracing = Tracing.objects.get(study=study)
    assert (tracing.state, tracing.head.shapes.count(), tracing.clicks) == ("submitted", 2, 3)


def test_a_save_whose_answer_is_lost_is_stored_once(editor, study):
    editor.page.route(SAVES, lambda route: (route.fetch(), route.abort()), times=1)
    _draw(editor, FIRST)
    editor.saving_is("offline")
    _draw(editor, SECOND)
    assert _has(editor, FIRST, SECOND)
    assert list(Revision.objects.filter(tracing__study=study).values_list("refused", flat=True)) == [False, False]


def test_a_click_that_is_undone_before_its_answer_is_not_submitted(editor, study):
    _draw(editor, SECOND)
    editor.press("s", "n")
    held = []
    editor.page.route("**/clicks/", lambda route: held.append(route))
    editor.page.wait_for_timeout(300)  # Chromium takes a moment to apply a route to an open page
    editor.page.mouse.click(*editor.on_screen((50, 40)))
    editor.press("Control+z", "Enter")
    editor.page.unroute_all(behavior="ignoreErrors")
    expect(editor.page.get_by_role("heading", name="No frame is waiting")).to_be_visible(timeout=PATIENCE_MS)
    assert (bool(held), Tracing.objects.get(study=study).head.shapes.get().area) == (True, 4200)


def test_an_expired_sign_in_loses_nothing(editor, tracer):
    tracer.set_password("a long pass phrase")
    tracer.save()
    context = editor.page.context
    context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    _draw(editor, FIRST)
    editor.saving_is("signed-out")
    with context.expect_page() as opened:
        editor.page.get_by_role("link", name="Sign in").click()
    opened.value.get_by_label("Username").fill(tracer.username)
    opened.value.locator("[name=password]").fill("a long pass phrase")
    opened.value.keyboard.press("Enter")
    assert _has(editor, FIRST)


@pytest.mark.parametrize(
    ("choice", "kept"),
    [("Keep these edits", [FIRST]), ("Keep the saved version", [SECOND]), ("Keep the shapes of both", [SECOND, FIRST])],
)
def test_a_second_tab_shows_both_versions_and_asks(editor, study, choice, kept):
    other = _another_tab(editor, study)
    _draw(other, SECOND)
    other.saving_is("saved")
    _draw(editor, FIRST)
    editor.saving_is("conflict")
    editor.press("Escape", "Enter")
    dialog = editor.page.get_by_role("dialog", name="This frame has two versions")
    assert dialog.locator(".first div").screenshot() != dialog.locator(".second div").screenshot()

    dialog.get_by_role("button", name=choice).click()
    assert _has(editor, *kept)
    assert len(editor.shapes) == len(kept)
    assert Revision.objects.get(tracing__study=study, refused=True).shapes.get().area == 2400


def test_a_conflict_outlasts_a_reload_and_takes_back_the_other_tabs_submission(editor, study):
    other = _another_tab(editor, study)
    _draw(other, SECOND)
    other.submit()
    _draw(editor, FIRST)
    editor.saving_is("conflict")
    editor.page.on("dialog", lambda dialog: dialog.accept())
    editor.page.reload()
    editor.page.get_by_role("button", name="Keep these edits").click()
    assert _has(editor.ready(), FIRST)
    editor.submit()
    assert Tracing.objects.get(study=study, state="submitted").head.shapes.get().area == 2400


def test_edits_to_a_frame_approved_meanwhile_are_kept_in_its_history(editor, study):
    other = _another_tab(editor, study)
    _draw(other, SECOND)
    other.submit()
    approve(revision=Tracing.objects.get(study=study).head, reviewer=None)
    _draw(editor, FIRST)
    editor.saving_is("conflict")
    expect(editor.page.get_by_role("button", name="Keep these edits")).to_be_hidden()
    editor.page.get_by_role("button", name="Keep the saved version").click()
    assert _has(editor, SECOND)
    assert Revision.objects.get(tracing__study=study, refused=True).shapes.get().area == 2400
    expect(editor.page.locator("#standing")).to_have_text("Approved")
