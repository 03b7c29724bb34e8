import pytest
from django.db import DatabaseError, connection, transaction
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from annotate.cases.models import Specimen
from annotate.labs.classes import specimen_classes
from annotate.labs.models import LabResult
from annotate.labs.services import record_patient_result, record_result
from annotate.labs.services.results import set_rule, specimen_for, withdraw_result
from annotate.studies.models import Role
from mlcore.errors import Refusal
from mlcore.labs.rules import ClassRule
from tests import factories


def classes(study):
    study.refresh_from_db()
    return [found.name for found in specimen_classes(study).values()]


def test_a_correction_keeps_the_earlier_version_unchanged(study, specimen):
    first = record_result(specimen=specimen, user=None, text="80% COM, 20% COD")
    assert record_result(specimen=specimen, user=None, text="80% COM, 20% COD") == first
    second = record_result(specimen=specimen, user=None, text="20% COM, 80% COD")
    assert (list(LabResult.objects.current()), classes(study)) == ([second], ["weddellite"])
    assert LabResult.objects.get(pk=first.pk).composition.shares() == {"com": 80, "cod": 20}
    with pytest.raises(DatabaseError), transaction.atomic():
        LabResult.objects.update(text="cystine")


def test_importing_again_neither_undoes_a_correction_nor_blurs_a_result(study, patients):
    first = record_patient_result(patient=patients[0], user=None, text="cystine")
    corrected = record_result(specimen=first.specimen, user=None, text="70% struvite, 30% apatite")
    for text in ("cystine", "struvite"):
        assert record_patient_result(patient=patients[0], user=None, text=text) == corrected
    specimen_for(patient=patients[0], name="second")
    with pytest.raises(Refusal, match="2 specimens"):
        record_patient_result(patient=patients[0], user=None, text="brushite")


def test_entry_by_text_and_correction_by_rows(client, study, reviewer, patients):
    client.force_login(reviewer)
    new = reverse("lab-new", args=[study.slug, patients[0].pk])
    refused = client.post(new, {"text": "60% COM, 40% <b>blorbite"})
    assert "Unknown component" in refused.text
    assert "40% &lt;b&gt;blorbite" in refused.text
    assert not Specimen.objects.exists()
    page = client.post(new, {"text": "Surface: Ia\n100% COM", "lab": "North", "reported_on": "2024-02-01"}).url
    assert "has a result already" in client.post(new, {"text": "cystine"}).text
    rows = {"component_0": "Harnsäure", "amount_0": "100", "layer_0": "body", "daudon_section": "iiib"}
    rows |= {"component_1": "other (Rare salt)", "amount_1": "", "layer_1": "nidus"}
    assert client.post(f"{page}?by=rows", rows).status_code == 302
    first, second = LabResult.objects.order_by("pk")
    assert (first.lab, str(first.reported_on), first.composition.codes("surface")) == ("North", "2024-02-01", "Ia")
    assert second.composition.text() == "Nidus: other (rare salt); Body: 100% uric acid"
    # The form opens as it was filled in, so that saving it untouched changes nothing.
    form = client.get(page).context["form"]
    client.post(f"{page}?by=rows", {field.name: field.value() or ("whole" * ("layer" in field.name)) for field in form})
    assert LabResult.objects.current().get() == second
    client.post(reverse("lab-withdraw", args=[study.slug, second.specimen_id]))
    assert (classes(study), LabResult.objects.count()) == ([], 2)
    assert "Withdrawn" in client.get(page).text


def test_the_api_records_lists_and_withdraws(client, study, admin, patients):
    client.force_login(admin)

    def send(name, arguments, body, method="post"):
        return getattr(client, method)(reverse(f"api:{name}", args=arguments), body, content_type="application/json")

    assert send("lab-parse", [], {"text": "COM 50 COD 50"}).json()["class"] is None
    for faulty in ({"patient": "P-009", "text": "COM"}, {"patient": "P-001", "parts": [{"component": "blorbite"}]}):
        assert send("labs", [study.slug], faulty).status_code == 400
    assert not Specimen.objects.exists()
    made = send("labs", [study.slug], {"patient": "p-001", "text": "55% COM, 45% COD, trace other (x y)"}).json()
    assert (made["components"], made["class"]) == ({"com": 55, "cod": 45, "other:x y": None}, "whewellite")
    corrected = send("lab-results", [made["specimen"]], {"parts": made["parts"], "daudon": {"surface": "Ia"}}).json()
    assert (corrected["parts"], corrected["daudon"]["surface"]) == (made["parts"], "Ia")
    assert send("lab-rule", [study.slug], {"grouping": "caox_cap_ua", "threshold": 60}, "put").status_code == 200
    rows = client.get(reverse("api:labs", args=[study.slug])).json()["results"]
    assert [row["result"] and row["result"]["class"] for row in rows] == ["CaOx", None, None]
    history = reverse("api:lab-results", args=[made["specimen"]])
    assert [version["superseded_at"] is None for version in client.get(history).json()] == [True, False]
    assert [client.delete(history).status_code for _ in range(2)] == [204, 400]
    assert client.get(reverse("api:labs", args=[study.slug]), {"waiting": "true"}).json()["count"] == 3


def test_the_rule_is_previewed_before_it_is_saved(client, study, admin, specimen):
    record_result(specimen=specimen, user=admin, text="55% COM, 45% COD")
    client.force_login(admin)
    url, rule = reverse("lab-rule", args=[study.slug]), {"grouping": "minerals", "threshold": 60}
    assert "nothing reaches 60%" in client.get(url, rule).text
    assert classes(study) == ["whewellite"]
    client.post(url, rule)
    assert classes(study) == [None]


def test_queries_do_not_grow_with_specimens(client, study, reviewer, patients):
    def queries(names):
        for name in names:
            record_result(specimen=specimen_for(patient=patients[0], name=name), user=reviewer, text="cystine")
        with CaptureQueriesContext(connection) as seen:
            count = len(specimen_classes(study))
            for page in ("labs", "api:labs"):
                assert client.get(reverse(page, args=[study.slug])).text.count("cystine") >= count
        return len(seen)

    client.force_login(reviewer)
    queries("a")
    assert queries("b") == queries("cdefghijklmn")


@pytest.mark.parametrize("change", ["correction", "withdrawal", "rule"])
def test_models_go_stale_with_what_they_learnt_from(study, patients, specimen, change):
    result = record_result(specimen=specimen, user=None, text="cystine")
    snapshot = study.snapshots.create(class_grouping=study.class_grouping)
    snapshot.specimens.create(result=result, composition="cystine", split="train")
    blank = {"settings": {}, "versions": {}, "scores": {}, "seed": 0, "seconds": 0}
    study.models.create(task="composition", number=1, snapshot=snapshot, **blank)
    record_patient_result(patient=patients[1], user=None, text="struvite")
    assert not study.models.with_staleness().get().stale
    if change == "correction":
        record_result(specimen=specimen, user=None, text="struvite")
    elif change == "withdrawal":
        withdraw_result(specimen=specimen, user=None)
    else:
        set_rule(study=study, rule=ClassRule(threshold=60), user=None)
    assert study.models.with_staleness().get().stale


def test_only_the_right_roles_get_in(client, study, tracer, reviewer, specimen):
    record_result(specimen=specimen, user=None, text="cystine")
    in_study = ["labs", "lab-reading", "lab-rule", "lab-sheet", "api:labs", "api:lab-rule", "api:lab-sheet"]
    urls = [reverse(name, args=[study.slug]) for name in in_study]
    urls += [reverse(name, args=[study.slug, specimen.pk]) for name in ("lab-result", "lab-withdraw")]
    urls += [reverse("lab-new", args=[study.slug, specimen.procedure.patient_id])]
    urls += [reverse("api:lab-results", args=[specimen.pk])]
    other = factories.study()
    outsider = factories.member(other, Role.ADMIN)
    for user, expected in ((None, {302, 401}), (tracer, {403}), (outsider, {404})):
        if user:
            client.force_login(user)
        for url in urls:
            answers = {getattr(client, method)(url).status_code for method in ("get", "post", "put", "delete")}
            assert set() < answers - {405} <= expected, url
    assert client.get(reverse("lab-result", args=[other.slug, specimen.pk])).status_code == 404
    client.force_login(reviewer)
    assert client.get(reverse("lab-rule", args=[study.slug])).status_code == 403
    assert client.put(reverse("api:lab-rule", args=[study.slug])).status_code == 403
    assert classes(study) == ["cystine"]
