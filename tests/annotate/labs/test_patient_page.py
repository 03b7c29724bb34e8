from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from annotate.labs.services import record_result
from annotate.specimens.calls import waive


def test_a_result_shows_once_the_call_is_waived(client, study, specimen, reviewer):
    record_result(specimen=specimen, user=None, text="70% xanthine, 30% cystine")
    client.force_login(reviewer)
    address = reverse("patient", args=[study.slug, specimen.procedure.patient_id])
    page = client.get(address).text
    assert ("The stone" in page, "Hidden until" in page, "xanthine" in page) == (True, True, False)
    waive(specimen=specimen, user=reviewer)
    with CaptureQueriesContext(connection) as with_one:
        page = client.get(address).text
    queries = len(with_one)
    assert all(text in page for text in ("70% xanthine, 30% cystine", ">xanthine</span>", "<dt>Hospital</dt>"))

    record_result(specimen=specimen.procedure.specimens.create(name="B"), user=reviewer, text="100% struvite")
    with CaptureQueriesContext(connection) as with_two:
        page = client.get(address).text
    assert ("The stone" in page, "100% struvite" in page, len(with_two)) == (False, True, queries)


def test_the_forms_take_a_location_and_a_weight_and_suggest_a_daudon_type(client, study, specimen, reviewer):
    client.force_login(reviewer)
    address = reverse(
        "specimen-edit", args=[study.slug, specimen.procedure.patient_id, specimen.procedure_id, specimen.pk]
    )
    page = client.post(address, {"location": "renal pelvis", "weight_mg": 45.5}, follow=True).text
    assert all(text in page for text in ("Renal pelvis", ">45.5<"))
    assert "Such as Ia." in client.get(reverse("lab-result", args=[study.slug, specimen.pk])).text
