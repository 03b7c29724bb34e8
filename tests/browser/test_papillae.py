"""A generated patient, from the mapping video to the printed report."""

import csv
from statistics import fmean

import pytest
from playwright.sync_api import expect

from annotate.cases.models import Frame
from annotate.jobs.running import see_through
from annotate.studies.models import Role
from benchmarks.editor_driver import PATIENCE_MS, Editor
from mlcore.synthetic import Tour, write_video
from tests import factories


def mark(page, tour, stop):
    """Click the bar where the papilla is in view, press its pole, and take the first proposal."""
    side, pole, _ = tour.places[stop]
    expect(page.locator("#stepping output")).to_contain_text("frame")
    bar = page.locator(".timeline")
    bar.click(position={"x": bar.bounding_box()["width"] * tour.middle_ms(stop) / 1000 / tour.seconds, "y": 6})
    page.get_by_role("button", name=f"Mark {side} {pole}").click()
    page.get_by_role("button", name="Choose").first.click()
    expect(page.get_by_role("region", name=f"Frames for {side} {pole}")).to_contain_text("Queued")


def draw(server, page, tracer, frame, scene):
    """No hand is exact to the pixel, so the true shapes are saved as the editor saves them."""
    headers = server.headers(tracer)
    tracing = page.request.post(f"/api/frames/{frame.pk}/open/", headers=headers).json()["id"]
    shapes = [factories.shape(frame, mask, label=name, number=n) for n, (name, mask) in enumerate(scene.shapes, 1)]
    assert page.request.post(
        f"/api/tracings/{tracing}/revisions/", headers=headers, data={"base": None, "shapes": shapes}
    ).ok


def test_from_video_to_report(server, open_page, tmp_path):
    study = factories.study(double_read_percent=0)
    tracer, reviewer, admin = (factories.member(study, role) for role in Role)
    tour = Tour(3, [("left", "upper", 1), ("left", "upper", 2), ("right", "lower", 1)], burden=2)
    page = open_page(admin)
    page.set_default_timeout(PATIENCE_MS)
    page.goto(f"/studies/{study.slug}/imports/")
    page.locator("input[type=file]").first.set_input_files(write_video(tmp_path / "tour.mp4", tour, tour.seconds))
    page.get_by_label("Study code", exact=True).fill("K1")
    page.get_by_role("button", name="Upload and import").click()
    page.get_by_role("link", name="Check the blanking").click()
    page.get_by_role("button", name="Confirm this batch").click()
    see_through(study.jobs.filter(handler__endswith="make_playback").first(), lambda *_: None)

    page = open_page(tracer)
    page.goto(f"/studies/{study.slug}/papillae/")
    page.get_by_role("link", name="Mark papillae of K1").click()
    for stop in range(len(tour.places)):
        mark(page, tour, stop)
    frames = Frame.objects.filter(study=study, representative__isnull=False).order_by("time_ms")
    assert [(tour.stop_at(each.time_ms / 1000), tour.shake(each.time_ms / 1000) < 0.3) for each in frames] == [
        (stop, True) for stop in range(3)
    ]
    scenes = [tour.at(frame.time_ms / 1000) for frame in frames]
    for frame, scene in zip(frames, scenes, strict=True):
        draw(server, page, tracer, frame, scene)
    page.get_by_role("link", name="Trace the chosen frames").click()
    for frame in frames:
        expect(page.locator(".editor")).to_have_attribute("data-frame", str(frame.pk), timeout=PATIENCE_MS)
        expect(page.locator("#title")).to_contain_text(str(frame.representative.papilla))
        Editor(page).press("Enter")
    expect(page.locator(".editor")).not_to_have_attribute("data-frame", str(frames[2].pk))

    page, report = open_page(reviewer), f"/studies/{study.slug}/papillae/patients/{frames[0].patient_id}/"
    page.goto(report)
    expect(page.locator("#plaque strong")).to_have_text("In review")
    page.goto(f"/studies/{study.slug}/review/")
    for _ in frames:
        shown = page.wait_for_selector(".review-card[data-ready]:visible").get_attribute("data-frame")
        page.keyboard.press("a")
        expect(page.locator("#said")).to_contain_text(f"Approved frame {shown}.")

    page.goto(report)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    whole = next(csv.DictReader(download.value.path().read_text().splitlines()))
    papilla = [int(scene.mask("papilla").sum()) for scene in scenes]
    plaque = [int((scene.mask("plaque") & ~scene.mask("plug")).sum()) for scene in scenes]
    for lesion, pixels in {"plaque": plaque, "plug": [int(scene.mask("plug").sum()) for scene in scenes]}.items():
        percents = [100 * part / all_of_it for part, all_of_it in zip(pixels, papilla, strict=True)]
        expect(page.locator(f"#{lesion} strong")).to_have_text(f"{fmean(percents):.2f}%")
        for (side, pole, number), percent in zip(tour.places, percents, strict=True):
            card = page.locator(f"[data-papilla='{side.capitalize()} {pole} {number}']")
            expect(card).to_contain_text(f"{lesion.capitalize()} {percent:.2f}%")
        assert (int(whole[f"{lesion}_pixels"]), int(whole[f"{lesion}_papilla_pixels"])) == (sum(pixels), sum(papilla))
        assert float(whole[f"{lesion}_mean_percent"]) == pytest.approx(fmean(percents)) != 0
    expect(page.locator("svg.kidney .absent")).to_have_count(4)
    expect(page.locator("#approved path[d]")).to_have_count(9)
    page.emulate_media(media="print")
    expect(page.get_by_role("navigation", name="Study")).to_be_hidden()
