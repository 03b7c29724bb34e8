import hashlib
import os

import pytest
from playwright.sync_api import expect

from annotate.imports.models import Upload
from annotate.studies.models import Role
from mlcore.synthetic import Clip, write_dataset, write_video
from tests import factories

CHUNK = 16 * 2**20
SLOW = 60_000


@pytest.fixture
def upload_page(open_page):
    study = factories.study()
    page = open_page(factories.member(study, Role.ADMIN))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"/studies/{study.slug}/imports/")
    return study, page


def test_an_upload_outlives_a_lost_network_and_a_reload(upload_page, tmp_path):
    study, page = upload_page
    video = write_video(tmp_path / "theatre.mp4", Clip(width=160, height=120), seconds=1)
    with video.open("ab") as file:  # MP4's padding box, to make three requests' worth
        file.write((2 * CHUNK + 8).to_bytes(4) + b"free" + os.urandom(2 * CHUNK))
    offsets, allowed = [], {0}

    def network(route):
        offset = int(route.request.headers.get("upload-offset", -1))
        if offset >= 0 and offset not in allowed:
            return route.abort()
        offsets.append(offset)
        route.continue_()

    page.route("**/api/uploads/*/", network)
    page.locator("input[type=file]").first.set_input_files(video)
    page.get_by_label("Study code", exact=True).fill("p1")
    page.get_by_role("button", name="Upload and import").click()
    expect(page.get_by_text("The connection is lost")).to_be_visible(timeout=SLOW)
    with page.expect_request(lambda request: request.headers.get("upload-offset") == str(2 * CHUNK), timeout=SLOW):
        allowed.add(CHUNK)
    page.reload()
    assert Upload.objects.get(owner__batch__study=study).received == 2 * CHUNK

    allowed.add(2 * CHUNK)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/theatre.mp4").write_bytes(bytes(video.stat().st_size))
    os.utime(tmp_path / "other/theatre.mp4", (1, 1))
    page.locator("input[type=file]").first.set_input_files(tmp_path / "other/theatre.mp4")
    expect(page.get_by_role("alert")).to_contain_text("Still to send: theatre.mp4")
    page.locator("input[type=file]").first.set_input_files(video)
    expect(page.get_by_role("link", name="Check the blanking")).to_be_visible(timeout=SLOW)

    assert [offset for offset in offsets if offset >= 0] == [0, CHUNK, 2 * CHUNK]
    recording = study.recordings.get(procedure__patient__code="p1")
    assert recording.file_hash == hashlib.sha256(video.read_bytes()).hexdigest()
    assert page.evaluate("localStorage.length") == 0


def test_a_dropped_folder_names_its_patients_and_lists_what_failed(upload_page, tmp_path):
    study, page = upload_page
    folder = write_dataset(tmp_path / "set", patients=2, frames=1, width=96, height=72)
    (folder / "images/broken.jpg").write_bytes(b"not a picture")
    devtools = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 400, "data": data})
    expect(page.get_by_text("6 files")).to_be_visible()
    expect(page.get_by_label("The files say so")).to_be_checked()
    page.get_by_role("button", name="Upload and import").click()

    expect(page.get_by_role("row", name="images/broken.jpg")).to_contain_text("Failed", timeout=SLOW)
    expect(page.get_by_role("row", name="images/p002_00.png")).to_contain_text("Added")
    assert sorted(study.patients.values_list("code", flat=True)) == ["p001", "p002"]
    page.get_by_role("link", name="Check the blanking").click()
    expect(page.get_by_role("button", name="Confirm").first).to_be_visible()
