from django.urls import reverse
from playwright.sync_api import expect

from annotate.cases.models import Batch
from annotate.cases.services import derived, get_patient, get_procedure, take_in
from annotate.studies.models import Role
from tests import factories
from tests.clips import BITS, number_in, numbered, write_clip

NUMBER_ON_SHOW = f"""video => {{
  if (video.seeking || video.readyState < 2) return -1;
  const canvas = new OffscreenCanvas({BITS}, 4).getContext("2d");
  canvas.imageSmoothingEnabled = false;
  canvas.drawImage(video, 0, 0, {BITS}, 4);
  const row = canvas.getImageData(0, 0, {BITS}, 1).data;
  return [...Array({BITS}).keys()].reduce((sum, bit) => sum + (row[4 * bit + 1] > 128) * 2 ** bit, 0);
}}"""


def test_an_admin_blanks_and_confirms_then_a_tracer_steps_to_a_frame_and_adds_it(open_page, run_jobs, tmp_path):
    study = factories.study()
    times = [0, 20, 40, 300, 320, 700, 717, 1500]
    clip = write_clip(tmp_path / "a.mkv", [numbered(n, 320, 240) for n in range(8)], times=times)
    procedure = get_procedure(patient=get_patient(study=study, code="p1"))
    recording = take_in(path=clip, name="a", procedure=procedure, batch=Batch.objects.create(study=study)).recording

    page = open_page(factories.member(study, Role.ADMIN))
    page.goto(reverse("blanking-adjust", args=[study.slug, recording.pk]))
    picture = page.locator("#sheet image").bounding_box()
    scale = picture["width"] / 320
    page.mouse.move(picture["x"] + 200 * scale, picture["y"] + 180 * scale)
    page.mouse.down()
    page.mouse.move(picture["x"] + 300 * scale, picture["y"] + 220 * scale)
    page.mouse.up()
    page.get_by_role("button", name="Save and redo").click()
    expect(page.get_by_role("heading", name=f"Recording {recording.pk}")).to_be_visible()
    # The worker may be busy loading SAM.
    run_jobs(study=study, handler__in=[derived.REDO.handler, derived.PLAYBACK.handler])
    page.reload()
    expect(page.locator("video")).to_be_visible(timeout=120_000)
    page.get_by_role("button", name="Confirm the blanking").click()
    expect(page.get_by_text("Only admins see")).to_have_count(0)

    page = open_page(factories.member(study))
    page.goto(recording.get_absolute_url())
    expect(page.locator("output")).to_contain_text("frame 1 of 8")
    video = page.locator("video").element_handle()
    for key, number in zip("ffffffdd", [1, 2, 3, 4, 5, 6, 5, 4], strict=True):
        page.keyboard.press(key)
        for _ in range(100):
            if (shown := video.evaluate(NUMBER_ON_SHOW)) == number:
                break
            page.wait_for_timeout(50)
        assert shown == number
    page.get_by_role("button", name="Add this frame").click()
    expect(page.get_by_text("The frame at 0:00.32")).to_be_visible()
    pixels = recording.frames.released().get(time_ms=320).pixels()
    assert number_in(pixels) == 4
    assert not pixels[180:220, 200:300].any() and pixels[178, 198:302].all() and pixels[180:220, 302].all()
