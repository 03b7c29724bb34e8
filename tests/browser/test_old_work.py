import zipfile

from django.db import transaction
from django.urls import reverse
from playwright.sync_api import expect

from annotate.cases.services import confirm_blanking
from annotate.imports.planning import Naming
from annotate.imports.services import import_path
from annotate.studies.models import Role
from mlcore.synthetic import write_dataset
from tests import factories

PATIENCE = 90_000  # the worker may be busy with another test's jobs


def test_masks_are_named_previewed_accepted_and_exported(open_page, tmp_path):
    study = factories.study()
    folder = write_dataset(tmp_path / "old", patients=1, frames=2)
    with transaction.atomic():
        owner, _ = import_path(source=folder, study_name=study.slug, naming=Naming(), progress=lambda *_: None)
        confirm_blanking(recordings=study.recordings.all(), user=None)
        study.jobs.all().delete()  # embedding plays no part here, and would hold the worker up
    page = open_page(factories.member(study, Role.ADMIN))
    page.on("dialog", lambda dialog: dialog.accept())

    page.goto(reverse("annotations", args=[study.slug, owner.pk]))
    expect(page.get_by_text("No label fully traced")).to_have_count(2)
    page.get_by_label("Label for value 255").select_option("stone")
    expect(page.locator("#overlays .thumb", has_text="stone")).to_have_count(2, timeout=PATIENCE)
    expect(page.locator("#overlays img").first).to_have_js_property("naturalWidth", 800, timeout=PATIENCE)
    page.get_by_role("button", name="Accept as approved").click()
    expect(page.get_by_text("Tracings added: 2.")).to_be_visible(timeout=PATIENCE)

    page.get_by_role("link", name="Export").click()
    page.get_by_role("button", name="Export 2 frames").click()
    with page.expect_download(timeout=PATIENCE) as download:
        page.get_by_role("link", name="Download").click(timeout=PATIENCE)
    assert sum(name.startswith("masks/") for name in zipfile.ZipFile(download.value.path()).namelist()) == 2
