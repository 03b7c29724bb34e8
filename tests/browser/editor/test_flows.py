"""Where frames come from, and where they go."""

import time

import numpy as np
import pytest
from playwright.sync_api import expect

from annotate.cases.footage import times
from annotate.cases.models import Frame, Recording
from annotate.cases.services import add_frame
from annotate.review.services.decisions import send_back
from annotate.studies.models import Role
from annotate.tracing.models import Assignment, Tracing
from benchmarks import samples
from benchmarks.editor_driver import PATIENCE_MS
from mlcore import masks, synthetic
from mlcore.sam.simulation import iou
from tests import factories
from tests.browser.editor.pictures import head, picture, saved

BLANK = picture(np.zeros((240, 320), bool))
SQUARE = [(20, 20), (60, 20), (60, 60), (20, 60)]


def test_nothing_here_unusable_skip_and_going_back(open_editor, study):
    for _ in range(3):
        factories.frame(study, BLANK)
    editor = open_editor()
    page = editor.page
    editor.press("Enter")
    expect(page.locator("#message")).to_contain_text("Nothing is traced")

    first = editor.frame
    editor.submit("q")
    editor.submit("z")
    expect(page.locator("#standing")).to_have_text("Awaiting review: nothing here")
    page.get_by_role("button", name="Take back and edit").click()
    expect(page.locator("#hint")).to_contain_text("New stone")
    editor.press("r")
    editor.drag(SQUARE)
    editor.press("q")
    page.get_by_role("button", name="Keep tracing").click()
    editor.submit()

    second = editor.frame
    editor.submit("u", "2")
    third = editor.frame
    editor.submit("k")
    found = Tracing.objects.filter(study=study).values_list("frame", "state", "head__outcome", "head__unusable_reason")
    assert set(found) == {
        (first, "submitted", "traced", ""),
        (second, "submitted", "unusable", "Too dark or too bright"),
        (third, "skipped", None, None),
    }


def test_leaving_the_editor_frees_the_open_frame_and_the_one_held_ahead(open_editor, study):
    for _ in range(2):
        factories.frame(study, BLANK)
    editor = open_editor()
    editor.page.wait_for_function(
        "() => performance.getEntriesByType('resource').filter(({ name }) => name.includes('/picture/')).length > 1"
    )
    editor.page.wait_for_load_state("networkidle")
    held = Assignment.objects.filter(study=study, holder__isnull=False)
    assert held.count() == 2
    editor.page.goto("/")
    deadline = time.monotonic() + 10
    while held.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not held.exists()


def test_a_returned_frame_shows_the_comment_at_its_spot(open_editor, study, tracer):
    tracing = factories.submitted(factories.frame(study, BLANK), tracer)
    comment = "<b>Missed</b> a fragment"
    send_back(
        revision=tracing.head, reviewer=factories.member(study, Role.REVIEWER), comment=comment, pin={"x": 250, "y": 60}
    )
    editor = open_editor()
    expect(editor.page.locator("#comments li")).to_have_text(comment)
    editor.zoom((200, 100), 2)
    pin = editor.page.locator(".pin path").bounding_box()
    assert (pin["x"] + pin["width"] / 2, pin["y"] + pin["height"]) == pytest.approx(editor.on_screen((250, 60)), abs=2)
    editor.submit()
    assert Tracing.objects.get(study=study).state == "submitted"


def test_a_reviewer_corrects_and_approves_as_their_own_revision(open_editor, study, tracer):
    tracing = factories.submitted(factories.frame(study, BLANK), tracer)
    original, reviewer = tracing.head, factories.member(study, Role.REVIEWER)
    editor = open_editor(f"?correct={tracing.pk}&next=/studies/{study.slug}/protocol/", user=reviewer)
    editor.press("r")
    editor.drag(SQUARE)
    assert head(editor) == original
    editor.page.reload()
    editor.ready().press("Enter")
    editor.page.wait_for_url(f"/studies/{study.slug}/protocol/")
    tracing.refresh_from_db()
    assert (tracing.state, tracing.head.author, tracing.head.shapes.get().area) == ("approved", reviewer, 1900)
    assert original.shapes.get().area == 300


def test_a_correction_that_was_undone_a_moment_ago_is_not_approved(open_editor, study, tracer):
    tracing = factories.submitted(factories.frame(study, BLANK), tracer)
    editor = open_editor(f"?correct={tracing.pk}", user=factories.member(study, Role.REVIEWER))
    editor.press("r")
    editor.drag(SQUARE)
    editor.saving_is("saved")
    editor.press("Control+z", "Enter")
    editor.page.wait_for_url(f"/studies/{study.slug}/")
    tracing.refresh_from_db()
    assert (tracing.state, tracing.head.shapes.get().area) == ("approved", 300)


def test_keys_pressed_during_a_handover_follow_it_but_decide_nothing_unseen(open_editor, study):
    for _ in range(3):
        factories.frame(study, BLANK)
    editor, held = open_editor(), []
    first = editor.frame
    editor.page.route("**/revisions/", lambda route: held.append(route), times=1)
    editor.page.wait_for_timeout(300)  # Chromium takes a moment to apply a route to an open page
    editor.press("q", "2", "q", "k")
    while not held:
        editor.painted()
    held[0].continue_()
    expect(editor.page.locator("#hint")).to_contain_text("New papilla")
    assert editor.ready().frame != first
    assert list(Tracing.objects.filter(study=study).exclude(state="draft").values_list("frame", flat=True)) == [first]


def test_a_stack_has_a_filmstrip_of_its_slices(open_editor, study):
    first, second = (factories.frame(study, BLANK) for _ in range(2))
    Frame.objects.filter(pk=second.pk).update(recording=first.recording, time_ms=1000)
    editor = open_editor(f"?frame={first.pk}")
    expect(editor.page.locator("#film li")).to_have_text(["Slice 1", "Slice 2"])
    expect(editor.page.get_by_role("button", name="Video")).to_be_hidden()
    editor.submit("f")
    assert editor.frame == second.pk


def test_practice_shows_the_score_after_submitting(open_editor, study):
    frame = factories.frame(study, BLANK)
    factories.approved(frame, [factories.shape(frame, (20, 20, 60, 40))])
    editor = open_editor("?practice=1")
    assert editor.shapes == []
    editor.press("r")
    editor.drag(SQUARE)
    editor.press("Enter")
    expect(editor.page.get_by_role("dialog")).to_contain_text("Your score: Dice 0.67")
    editor.submit()
    expect(editor.page.get_by_role("heading", name="No frame to practise on")).to_be_visible()


def test_a_frame_is_added_from_the_video_and_shapes_are_carried_to_it(open_editor, study, tmp_path):
    clip = synthetic.Clip()
    samples.import_file(study, synthetic.write_video(tmp_path / "clip.mp4", clip, seconds=0.6))
    recording = Recording.objects.get(study=study)
    first = add_frame(recording=recording, time_ms=0)
    recording.frames.exclude(pk=first.pk).delete()
    editor = open_editor(f"?frame={first.pk}")
    page = editor.page
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not page.request.get(f"/api/recordings/{recording.pk}/").json()["playback"] and time.monotonic() < deadline:
        time.sleep(0.2)

    editor.press("t")
    page.wait_for_function("() => document.querySelector('video').readyState > 1")
    editor.press("f", "f", "f", "d")
    expect(page.locator("#player output")).to_have_text("0:00.20 · frame 3 of 6")
    editor.submit()
    added = recording.frames.get(pk=editor.frame)
    assert added.time_ms == times(recording)[2]
    expect(page.locator("#film li")).to_have_count(2)

    editor.submit("d")
    left, top, right, bottom = masks.bounds(masks.encode(clip.at(0).mask()), first.height, first.width)
    editor.drag([(left, top), (right, bottom)])
    editor.press("Control+b")
    expect(page.locator("#message")).to_contain_text("Carrying 1 shape to 1 frame")
    editor.submit()
    expect(page.locator("#offer")).to_contain_text("1 shape carried", timeout=PATIENCE_MS)
    assert (editor.frame, editor.shapes, Tracing.objects.get(frame=added).head) == (added.pk, [], None)
    editor.press("y")
    assert iou(saved(editor)[0], clip.at(0.2).mask()) > 0.8
    assert head(editor).shapes.get().origin == "propagation"
