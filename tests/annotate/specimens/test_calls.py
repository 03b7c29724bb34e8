import re

import pytest
from django.urls import reverse

from annotate.exports import services as exports
from annotate.labs.models import Disclosure
from annotate.labs.services.results import record_result
from annotate.labs.services.sheets import import_sheet
from annotate.merging.services import merge_patients
from annotate.specimens import calls
from annotate.specimens.models import VisualCall
from mlcore.labs.rules import GROUPINGS
from tests import factories
from tests.annotate.addresses import addresses
from tests.annotate.specimens.stones import known


def test_no_address_shows_an_answer_before_the_call(client, study, tracer, reviewer, admin, training, train, settle):
    specimen = known(study, "86.25% whewellite, 13.75% apatite", "test", looks="whewellite")
    model = train()
    calls.record_call(specimen=specimen, user=reviewer, composition="cystine", daudon="IVa1+Vb")
    client.force_login(reviewer)
    settle(reverse("specimen", args=[study.slug, specimen.pk]))
    ids = {specimen.pk, specimen.procedure.patient_id, specimen.lab_results.get().pk, model.pk, model.snapshot_id}
    urls = addresses(study, ids)
    answers = re.compile(rb'13\.75%|: ?13\.75|IVa1 \+ Vb|likeliest"|Chance so far|"composition":"whewellite"')

    def showing(user, among):
        client.force_login(user)
        return {url for url in among if not (got := client.get(url)).streaming and answers.search(got.content)}

    assert showing(tracer, urls) == showing(admin, urls) == set()
    assert not Disclosure.objects.exclude(user=reviewer).exists()
    calls.waive(specimen=specimen, user=admin)
    expected = {reverse(name, args=[study.slug]) for name in ("labs", "api:labs")}
    expected |= {reverse(name, args=[study.slug, specimen.pk]) for name in ("specimen", "lab-result")}
    expected |= {reverse(name, args=[specimen.pk]) for name in ("api:answers", "api:lab-results")}
    expected |= {reverse("api:snapshot", args=[model.snapshot_id])}
    assert showing(admin, expected) == expected <= urls


def test_no_count_gives_a_hidden_result_away(client, study, admin):
    specimen = known(study, "brushite", looks="uric acid")
    urls = [reverse(name, args=[study.slug]) for name in ("labs", "lab-rule", "dashboard", "api:statistics")]
    client.force_login(admin)
    assert [bool(re.search(r'[>"]brushite( 1<|<|")', client.get(url).text)) for url in urls] == [False] * 4
    calls.waive(specimen=specimen, user=admin)
    assert [bool(re.search(r'[>"]brushite( 1<|<|")', client.get(url).text)) for url in urls] == [True] * 4


def test_a_call_is_blind_and_final(client, study, reviewer):
    specimen = known(study, "uric acid")
    client.force_login(reviewer)
    page, address = reverse("specimen", args=[study.slug, specimen.pk]), reverse("api:visual-call", args=[specimen.pk])
    assert client.get(reverse("lab-result", args=[study.slug, specimen.pk])).url == page
    assert client.get(address).json()["frames"] == [specimen.procedure.patient.frames.get().pk]
    refused = client.post(page, {"composition": "cystine", "daudon": "<b>XI"})
    assert "is not a Daudon type" in refused.text
    assert 'value="&lt;b&gt;XI"' in refused.text
    assert client.post(address, {"composition": "granite"}).status_code == 400
    assert not client.get(address).json()["is_open"]
    assert 'id="lab"' in client.post(page, {"composition": "cystine", "daudon": "va + ia + Va"}, follow=True).text
    assert "cannot be changed" in client.post(address, {"composition": "uric acid"}).json()["detail"]
    own = client.get(address).json()["own_call"]
    assert (own["composition"], own["daudon"], own["blind"]) == ("cystine", ["Va", "Ia"], True)
    record_result(specimen=specimen, user=reviewer, text="cystine")
    assert VisualCall.objects.with_blindness().get().blind


@pytest.mark.parametrize("how", ["waived", "waived all", "entered", "entered the same", "previewed", "exported"])
def test_a_call_after_the_answer_is_not_blind(client, study, admin, reviewer, run_jobs, how):
    specimen = known(study, "uric acid")
    client.force_login(admin)
    if how == "waived":
        client.post(reverse("api:waive", args=[specimen.pk]))
    elif how == "waived all":
        assert client.post(reverse("api:waive-all", args=[study.slug])).json() == {"waived": 1}
    elif how.startswith("entered"):
        record_result(specimen=specimen, user=admin, text="cystine" if how == "entered" else "uric acid")
    elif how == "previewed":
        sheet = f"patient,report\n{specimen.procedure.patient.code},cystine\n".encode()
        import_sheet(study=study, user=admin, data=sheet, write=False)
    else:
        export = exports.start_export(study=study, format="csv", source_names=False, user=admin)
        run_jobs(pk=export.job_id)
        assert client.get(reverse("api:answers", args=[specimen.pk])).status_code == 403
        exports.open_archive(export=study.exports.get(), user=admin).close()
    assert client.get(reverse("api:answers", args=[specimen.pk])).json()["lab_result"]
    assert not calls.record_call(specimen=specimen, user=admin, composition="cystine").blind
    assert calls.record_call(specimen=specimen, user=reviewer, composition="cystine").blind


def test_a_merge_shows_that_a_call_was_not_blind(study, reviewer):
    mistyped, right = known(study, "uric acid"), known(study, "", looks="uric acid")
    calls.waive(specimen=mistyped, user=reviewer)
    assert calls.record_call(specimen=right, user=reviewer, composition="uric acid").blind
    merge_patients(mistyped=mistyped.procedure.patient, into=right.procedure.patient, user=None)
    assert not VisualCall.objects.with_blindness().get(specimen=right).blind


def test_a_stone_that_never_reached_the_lab_can_be_called(client, study, reviewer):
    patient = factories.frame(study).patient
    calls.waive(specimen=known(study, "uric acid"), user=reviewer)
    client.force_login(reviewer)
    rows = client.get(reverse("specimens", args=[study.slug]), {"show": "call"}).context["rows"]
    assert [(row["patient"], row["specimen_id"]) for row in rows] == [(patient.code, None)]
    assert "Your visual call" in client.post(reverse("specimen-begin", args=[study.slug, patient.pk]), follow=True).text


def test_calls_follow_the_class_rule():
    for key, grouping in GROUPINGS.items():
        assert [calls.regrouped(name, key) for name in grouping.classes] == list(grouping.classes)
    assert (calls.regrouped("weddellite", "caox_cap_ua"), calls.regrouped("CaOx", "minerals")) == ("CaOx", None)
