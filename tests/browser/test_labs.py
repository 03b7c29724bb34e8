from django.urls import reverse
from playwright.sync_api import expect

from annotate.cases.models import Patient
from annotate.labs.classes import specimen_classes
from annotate.studies.models import Role
from tests import factories


def test_results_by_pasted_text_and_by_sheet(server, open_page):
    study = factories.study()
    Patient.objects.bulk_create(Patient(study=study, code=code, split="train") for code in ("P1", "P2"))
    page = open_page(factories.member(study, Role.REVIEWER))
    page.goto(reverse("labs", args=[study.slug]))
    page.get_by_role("link", name="Enter result").first.click()
    page.get_by_label("Report text").fill("60% whewellite, 40% blorbite")
    expect(page.locator("#reading")).to_contain_text("Unknown component 'blorbite'")
    page.get_by_label("Report text").fill("Whewellite 72,5 %, carbapatite 27,5 %")
    expect(page.locator("#reading")).to_contain_text("27.5%")
    page.get_by_role("button", name="Save result").click()
    expect(page.get_by_text("Current", exact=True)).to_be_visible()

    page.goto(reverse("lab-sheet", args=[study.slug]))
    sheet = {"name": "s.csv", "mimeType": "text/csv", "buffer": b"Who;Cystine\nP2;100\nP9;100\n"}
    page.get_by_label("Sheet", exact=True).set_input_files(sheet)
    page.get_by_label("Who").select_option("patient")
    expect(page.get_by_text("The study has no patient 'P9'")).to_be_visible()
    assert len(specimen_classes(study)) == 1
    page.get_by_role("button", name="Import only the 1 good row").click()
    expect(page.get_by_text("The sheet is imported")).to_be_visible()
    assert sorted(found.name for found in specimen_classes(study).values()) == ["cystine", "whewellite"]
