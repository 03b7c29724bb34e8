from django.urls import reverse
from playwright.sync_api import expect

from annotate.studies.models import Role
from tests import factories

INKED = "canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"


def test_an_admin_starts_a_run_watches_its_loss_and_cancels_it(server, open_page):
    study = factories.study()
    factories.approved(factories.frame(study))
    page = open_page(factories.member(study, Role.ADMIN))
    page.goto(reverse("new-run", args=[study.slug]) + "?recipe=svm")
    expect(page.get_by_label("Trials")).to_be_hidden()
    page.get_by_label("Search for the best").check()
    expect(page.get_by_label("Trials")).to_be_visible()

    page.get_by_label("Recipe", exact=True).select_option("fast")
    page.locator("[name=setting-steps]").fill("100000")
    page.locator("[name=setting-dino]").select_option("no")
    page.get_by_role("button", name="Start").click()
    chart = page.get_by_role("img", name="Loss of fast")
    expect(chart).to_be_visible(timeout=180_000)
    expect(chart).not_to_have_attribute("data-chart", chart.get_attribute("data-chart"), timeout=30_000)
    page.wait_for_function(f"() => ({INKED})(document.querySelector('canvas'))")

    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Train fast was cancelled.")).to_be_visible()
    assert not study.models.exists()
