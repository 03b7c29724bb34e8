"""The whole loop in the browser, by role, on real PostgreSQL, real workers and real weights."""

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from scipy.ndimage import distance_transform_edt

from annotate.cases.models import Frame
from annotate.labs.classes import specimen_classes
from annotate.studies.models import Study
from benchmarks.editor_driver import PATIENCE_MS, Editor
from mlcore import masks
from mlcore.synthetic import Clip, scene, write_video

REPORTS = {"whewellite": "80% whewellite, 20% weddellite", "uric acid": "uric acid 100%"}


class Lab:
    """What the people do. It knows each generated frame's true stone, as they would by eye."""

    def __init__(self, open_page, folder):
        self.open_page, self.folder, self.truths = open_page, folder, {}

    def join(self, link, username):
        page = self.open_page(None)
        page.set_default_timeout(PATIENCE_MS)
        page.goto(link)
        page.get_by_label("Username").fill(username)
        page.get_by_label("Password", exact=True).fill("long enough to keep")
        page.get_by_label("Password confirmation").fill("long enough to keep")
        page.get_by_role("button", name="Create account").click()
        return page

    def invite(self, admin, role):
        tab(admin, "People")
        admin.get_by_label("Role", exact=True).select_option(label=role)
        admin.get_by_role("button", name="Make a link").click()
        return self.join(admin.get_by_label(f"Link for one {role.lower()}").input_value(), role.lower())

    def upload(self, admin, patient, kind, *, stills=1, video=False):
        files = []
        for _ in range(stills):
            made = scene(len(self.truths), kind)
            files.append(self.folder / f"{len(self.truths)}.png")
            Image.fromarray(made.picture).save(files[-1])
            self.truths[files[-1].name] = lambda _, made=made: made.mask()
        if video:
            clip = Clip(len(self.truths), kind)
            files.append(write_video(self.folder / f"{len(self.truths)}.mp4", clip, seconds=1))
            self.truths[files[-1].name] = lambda time_ms: clip.at(time_ms / 1000).mask()
        tab(admin, "Import")
        admin.locator("input[type=file]").first.set_input_files(files)
        admin.get_by_label("Study code", exact=True).fill(patient)
        admin.get_by_role("button", name="Upload and import").click()
        admin.get_by_role("link", name="Check the blanking").click()
        admin.get_by_role("button", name="Confirm this batch").click()

    def truth(self, frame):
        return self.truths[frame.recording.source_name](frame.time_ms)

    def dice(self, frame, shapes):
        counts = [shape["mask"] for shape in shapes]
        return masks.dice(*masks.overlap(counts, [masks.encode(self.truth(frame))], frame.height, frame.width))

    def trace(self, editor, *, by_box):
        stone = self.truth(Frame.objects.get(pk=editor.frame))
        y, x = map(float, np.unravel_index(distance_transform_edt(stone).argmax(), stone.shape))
        if by_box:
            left, top, right, bottom = masks.bounds(masks.encode(stone), *stone.shape)
            editor.drag([(left, top), (x, y), (right, bottom)])
        else:
            editor.click((x, y))
        editor.press("b")
        editor.drag([(x, y), (x + 3, y)])
        editor.press("s")
        editor.submit()


def tab(page, name):
    page.get_by_role("navigation", name="Study").get_by_role("link", name=name, exact=True).click()


def decide(reviewer, key, said):
    reviewer.wait_for_selector(".review-card[data-ready]:visible")
    reviewer.keyboard.press(key)
    if key == "r":
        reviewer.keyboard.type("The left edge is short")
        reviewer.keyboard.press("Enter")
    expect(reviewer.locator("#said")).to_contain_text(said)


def test_from_a_new_installation_to_a_prefilled_round(server, open_page, tmp_path):
    lab = Lab(open_page, tmp_path)

    # 1. The admin sets a study up.
    admin = lab.join(server.first_admin_link, "admin")
    admin.get_by_role("link", name="New study").click()
    admin.get_by_label("Name").fill("The loop")
    admin.get_by_role("button", name="Create study").click()
    tracer, reviewer = lab.invite(admin, "Tracer"), lab.invite(admin, "Reviewer")
    study = Study.objects.get(slug="the-loop")
    # The splits give training two patients of each kind, which is the least that composition needs.
    kinds = {f"p{number}": list(REPORTS)[number // 3] for number in range(6)}
    for patient, kind in kinds.items():
        lab.upload(admin, patient, kind, video=patient == "p0")

    # 2. The tracer traces them all, with no model yet.
    tab(tracer, "Trace")
    editor, traced = Editor(tracer).ready(), 0
    while editor.frame:
        lab.trace(editor, by_box=traced % 2)
        traced += 1
    assert traced == study.frames.count() > len(kinds)
    assert np.mean([lab.dice(each.frame, each.head.shape_data()) for each in study.tracings.all()]) > 0.9

    # 3. The reviewer returns one, which its tracer gets next, and approves them all.
    tab(reviewer, "Review")
    decide(reviewer, "r", "Returned")
    editor.open(study.slug)
    expect(tracer.get_by_text("The left edge is short").first).to_be_visible()
    editor.submit()
    tracer.goto("/")
    reviewer.reload()
    for _ in range(traced):
        shown = reviewer.wait_for_selector(".review-card[data-ready]:visible").get_attribute("data-frame")
        decide(reviewer, "a", f"Approved frame {shown}.")
    assert study.tracings.ground_truth().count() == traced

    # 4. The lab's results arrive.
    for patient, kind in kinds.items():
        reviewer.goto(f"/studies/{study.slug}/")
        tab(reviewer, "Lab results")
        reviewer.get_by_role("row").filter(has_text=patient).get_by_role("link", name="Enter result").click()
        reviewer.get_by_label("Report text").fill(REPORTS[kind])
        reviewer.get_by_role("button", name="Save result").click()
        expect(reviewer.get_by_text("Current", exact=True)).to_be_visible()
    assert sorted(found.name for found in specimen_classes(study).values()) == sorted(kinds.values())

    # 5. The admin adds frames of two training patients, and retrains.
    training = list(study.patients.filter(split="train").values_list("code", flat=True))[:2]
    for patient in training:
        lab.upload(admin, patient, kinds[patient], stills=2)
    tab(admin, "Models")
    admin.get_by_role("button", name="Retrain", exact=True).click()
    ended = admin.get_by_role("link", name="Round 1").or_(admin.get_by_role("alert"))
    assert ended.first.inner_text(timeout=3 * PATIENCE_MS) == "Round 1"
    assert sorted(study.models.filter(live=True).values_list("task", flat=True)) == ["composition", "segmentation"]

    # 6. The round is spread over patients and pre-filled, and one key accepts a pre-fill.
    queued = list(study.rounds.get().assignments.all())
    assert {each.frame.patient.code for each in queued[:2]} == set(training)
    assert np.mean([lab.dice(each.frame, each.prefill) for each in queued]) > 0.8
    editor.open(study.slug)
    assert (editor.frame, editor.shapes[0]) == (queued[0].frame_id, "stone 1")
    editor.submit()
    accepted = study.tracings.get(frame=queued[0].frame)
    assert (accepted.state, accepted.scorable, accepted.head.shapes.first().origin) == ("submitted", False, "model")
