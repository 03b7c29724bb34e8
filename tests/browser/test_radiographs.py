import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from annotate.learning.models import Round
from annotate.studies.models import Role
from benchmarks.editor_driver import PATIENCE_MS, Editor
from mlcore import masks
from mlcore.sam.simulation import iou
from mlcore.synthetic import scene
from mlcore.synthetic.films import kub
from tests import factories
from tests.annotate.tracing.test_findings import with_findings
from tests.browser.editor.pictures import saved, screen
from tests.film_files import write_dicom


@pytest.fixture
def study(server):
    return factories.study(modality="radiograph", double_read_percent=0)


def shown(editor, place):
    """The red value of the picture's canvas at a place in the frame."""
    editor.painted()
    return editor.page.evaluate(
        """([x, y]) => {
          const context = document.querySelector("#stage .picture").getContext("2d");
          const at = context.getTransform().transformPoint({ x, y });
          return context.getImageData(at.x, at.y, 1, 1).data[0];
        }""",
        list(place),
    )


def test_a_dicom_goes_from_upload_to_a_reviewed_stone(study, open_page, tmp_path):
    made = kub(1, 1600, 2000, ["kidney", "bone"])
    stones = [mask for label, mask in made.shapes if label == "stone"]
    centres = [np.argwhere(stone).mean(axis=0)[::-1].tolist() for stone in stones]
    # Both are white in the film's own window, and only the full depth tells them apart.
    made.film.levels[:60, :60], made.film.levels[:60, 60:120] = 3900, 3904
    Image.fromarray(scene(0).picture).save(tmp_path / "scope.png")
    admin = open_page(factories.member(study, Role.ADMIN))
    admin.set_default_timeout(PATIENCE_MS)
    admin.goto(f"/studies/{study.slug}/imports/")
    files = [write_dicom(tmp_path / "IM0001", made, inverted=True), tmp_path / "scope.png"]
    admin.locator("input[type=file]").first.set_input_files(files)
    admin.get_by_label("Study code", exact=True).fill("p1")
    admin.get_by_role("button", name="Upload and import").click()
    expect(admin.get_by_role("row", name="scope.png")).to_contain_text("holds radiographs", timeout=PATIENCE_MS)
    admin.get_by_role("link", name="Check the blanking").click()
    admin.get_by_role("button", name="Confirm this batch").click()

    editor = Editor(open_page(factories.member(study, Role.TRACER))).open(study.slug)
    page, left, right = editor.page, (30, 30), (90, 30)
    expect(page.get_by_label("Level", exact=True)).to_have_attribute("aria-valuetext", "1600")
    assert shown(editor, left) == shown(editor, right) == 255
    for name, value in (("Level", (3902 - 450) / 2300), ("Window", -7)):
        slider = page.get_by_role("slider", name=name)
        slider.evaluate("(input, value) => { input.value = value; input.dispatchEvent(new Event('input')); }", value)
    assert [shown(editor, left), shown(editor, right)] == pytest.approx([99, 156], abs=1)
    editor.press("Shift+R")
    plain = shown(editor, centres[0])
    page.keyboard.down("Shift")
    editor.drag([(800, 800), (800, 1000)])
    page.keyboard.up("Shift")
    assert shown(editor, centres[0]) < plain - 15 and editor.shapes == []
    editor.press("Shift+R")
    with page.expect_response("**/equalised/*"):
        editor.press("Shift+C")

    # Each stone is a few pixels on screen, and takes one click with no zooming.
    for centre in centres:
        editor.click(centre)
    assert shown(editor, centres[0]) > plain + 15
    assert [iou(mask, stone) > 0.75 for mask, stone in zip(saved(editor), stones, strict=True)] == [True, True]
    corners = np.argwhere(stones[0]) * made.spacing[0]
    longest = np.linalg.norm(corners[:, None] - corners[::3], axis=2).max()
    assert float(page.locator("#shapes .area").first.inner_text().removesuffix(" mm")) == pytest.approx(
        longest, abs=1.2
    )
    editor.submit()

    reviewer = open_page(factories.member(study, Role.REVIEWER))
    reviewer.goto(f"/studies/{study.slug}/review/")
    card = reviewer.locator(".review-card[data-ready]")
    expect(card.locator(".picture circle")).to_have_count(2)
    expect(card.locator(".picture circle").first).to_have_css("fill", "none")
    with reviewer.expect_response("**/equalised/*"):
        reviewer.keyboard.press("e")
    reviewer.keyboard.press("w")
    x, y, width, height = map(float, card.locator("svg.picture").get_attribute("viewBox").split())
    assert height < 500 and (x + width / 2, y + height / 2) == pytest.approx(centres[0], abs=10)
    reviewer.keyboard.press("a")
    expect(reviewer.locator("#said")).to_contain_text("Approved")
    approved = [shape.mask for shape in study.tracings.ground_truth().get().head.shapes.filter(label__name="stone")]
    assert masks.dice(*masks.overlap(approved, [masks.encode(made.mask())], 2000, 1600)) > 0.85


def test_the_heat_map_and_confidence_toggle(study, open_page):
    with_findings(study, Round.objects.create(study=study, number=1))
    editor = Editor(open_page(factories.member(study, Role.TRACER))).open(study.slug)
    confidence = editor.page.locator(".marks .find text")
    expect(confidence).to_have_text("37%")
    assert np.ptp(screen(editor), axis=2).mean() > 20
    editor.page.get_by_role("button", name="Heat map").click()
    expect(confidence).to_have_count(0)
    assert np.ptp(screen(editor), axis=2).max() < 10
