from django.urls import reverse
from playwright.sync_api import expect

from annotate.jobs import running
from annotate.learning import services
from annotate.specimens.models import MapPoint
from annotate.studies.models import Role
from benchmarks.editor_driver import PATIENCE_MS
from tests import factories
from tests.annotate.specimens.stones import known


def test_a_call_opens_the_answers_and_the_map(server, open_page):
    study = factories.study()
    for name in ("whewellite", "uric acid") * 2:
        known(study, name)
    specimen = known(study, "70% uric acid, 30% whewellite", "test", looks="uric acid")
    running.see_through(services.retrain(study=study, by=None, recipe="dino-colour"), lambda *_: None)
    model, frame = study.models.get(), specimen.procedure.patient.frames.get()
    # Compiling UMAP would outlast the rest of this test. test_predictions.py runs it.
    MapPoint.objects.create(model=model, frame=frame, specimen=specimen, composition="uric acid", x=0, y=0)

    page = open_page(factories.member(study, Role.REVIEWER))
    page.goto(reverse("labs", args=[study.slug]))
    expect(page.locator("main")).not_to_contain_text("70%")
    page.get_by_role("row").filter(has_text=frame.patient.code).get_by_role("link", name="Make your call").click()
    page.get_by_label("Class").select_option("struvite")
    page.get_by_label("Daudon type").fill("IVc")
    page.get_by_role("button", name="Record my call").click()
    expect(page.locator("#lab")).to_contain_text("70%")
    expect(page.locator("#calls").get_by_text("Blind", exact=True)).to_be_visible()
    expect(page.locator("#model .answer")).to_contain_text("uric acid", timeout=2 * PATIENCE_MS)
    expect(page.locator(".heat")).to_be_visible()

    page.goto(model.get_absolute_url())
    page.locator("#stone-map canvas").click()
    expect(page).to_have_url(reverse("frame", args=[study.slug, frame.pk]))
