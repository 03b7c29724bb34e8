import csv

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from annotate.jobs.models import Job
from annotate.labs.services.results import record_patient_result, record_result
from annotate.learning.models import FrameVector
from annotate.learning.services import make_live
from annotate.specimens import calls, jobs
from annotate.specimens.work import mapping
from annotate.studies.models import Role
from mlcore.errors import Refusal
from tests import factories
from tests.annotate.specimens.stones import known, picture


@pytest.fixture(autouse=True)
def signed_in(client, reviewer):
    client.force_login(reviewer)


def test_a_specimen_gets_a_vote_maps_and_similar_stones(client, study, reviewer, training, train, settle):
    specimen = known(study, "", "test", looks="uric acid", frames=2, traced=False)
    train()
    for each in (specimen, *training[:5]):
        calls.waive(specimen=each, user=reviewer)
    address = reverse("api:answers", args=[specimen.pk])
    assert client.get(address).json()["job"]["state"] == "queued"
    found = settle(address).json()
    prediction = found["prediction"]
    assert (prediction["call"]["likeliest"], prediction["seen"], found["job"]) == ("uric acid", False, None)
    assert prediction["segmenter"] == study.models.get(task="segmentation").pk
    assert "Research output" in prediction["notice"]
    assert [bool(each["heat"]) for each in prediction["sights"]] == [True, True]
    assert prediction["sights"][-1]["so_far"] == prediction["call"]
    assert [each["composition"] for each in found["similar"]] == ["uric acid"] * 2 + ["whewellite"] * 3
    assert found["similar_hidden"] == 1
    assert not specimen.lab_results.exists()
    assert not FrameVector.objects.filter(frame__patient=specimen.procedure.patient).exists()
    assert not study.tracings.filter(frame__patient=specimen.procedure.patient).exists()

    # An approved tracing replaces the segmenter's guess.
    patient = specimen.procedure.patient
    factories.approved(factories.frame(study, picture("whewellite"), patient=patient.code))
    prediction = settle(address).json()["prediction"]
    assert (prediction["call"]["likeliest"], prediction["segmenter"]) == ("whewellite", None)
    page = settle(reverse("specimen", args=[study.slug, training[0].pk]))
    assert "agreeing with the lab proves nothing" in page.text
    assert training[0] not in [each.specimen for each in page.context["similar"]]


def test_concordance_counts_blind_calls_and_unseen_patients(
    client, study, reviewer, training, train, settle, monkeypatch
):
    monkeypatch.setattr(jobs, "SECONDS_PER_SLICE", 0)
    known(study, "uric acid", "validation")
    tested = [known(study, "whewellite", "test"), known(study, "uric acid", "test")]
    tested.append(known(study, "whewellite", "test", looks="uric acid"))
    late = known(study, "", looks="uric acid")
    record_patient_result(patient=factories.frame(study, picture("uric acid") * 0).patient, user=None, text="cystine")
    train()
    record_result(specimen=late, user=None, text="Type IIIa, uric acid")
    for specimen, name in zip([*tested, late], ["whewellite", "whewellite", "whewellite", "cystine"], strict=True):
        calls.record_call(specimen=specimen, user=reviewer, composition=name)
    calls.waive(specimen=training[0], user=reviewer)
    calls.record_call(specimen=training[0], user=reviewer, composition="whewellite")

    def figures():
        found = settle(reverse("api:concordance", args=[study.slug])).json()
        shares = [found[pair]["share"] for pair in ("urologist_lab", "model_lab", "urologist_model")]
        return found, [(share["value"], share["count"]) for share in shares]

    found, shares = figures()
    assert shares == [(0.5, 4), (0.75, 4), (0.25, 4)]
    assert (found["model_lab"]["confusion"], found["model_lab"]["kappa"]) == ([[2, 0], [1, 1]], 0.5)
    assert found["left_out"] == {
        "calls_not_blind": 1,
        "calls_outside_the_rule": 0,
        "specimens_seen_by_the_model": 7,
        "specimens_with_no_stone_found": 1,
    }
    assert found["model_against_baselines"]["baselines"]["commonest_class"]["report"]["accuracy"]["value"] == 0.5
    assert found["job"] is None

    # The next model learns from the late patient, who then keeps the first model's prediction.
    second = train(["dino-colour"])
    make_live(version=second, by=None)
    assert figures()[1] == shares
    page = client.get(reverse("concordance", args=[study.slug]))
    assert [made.model.number for _, specimen, made in page.context["listed"] if specimen == late] == [1]
    assert all(text in page.text for text in ("commonest class 50.0%", "<strong>75.0%</strong>", "κ 0.50"))
    assert "could be chance" in page.text
    table = reverse("api:concordance-table", args=[study.slug])
    assert table in page.text
    rows = {row["patient"]: list(row.values())[3:] for row in csv.DictReader(client.get(table).text.splitlines())}
    assert len(rows) == 4
    assert rows[late.procedure.patient.code] == [reviewer.username, "cystine", "", "uric acid", "uric acid", "IIIa"]

    client.force_login(factories.member(study, Role.REVIEWER))
    page = client.get(reverse("concordance", args=[study.slug]))
    assert (list(page.context["page"]), page.context["hidden"]) == ([], 4)
    assert figures()[1] == shares
    for text in (page.text, str(figures()[0]), client.get(table).text):
        assert not [name for name in ("whewellite", "uric acid", "cystine") if name in text]


def test_a_patient_on_whom_the_live_model_kept_its_place_does_not_count_for_it(study, training, train, settle):
    first = train(["dino-colour"])
    known(study, "uric acid", "validation")
    make_live(version=train(["dino-colour"]), by=None)
    make_live(version=first, by=None)
    assert settle(reverse("api:concordance", args=[study.slug])).json()["left_out"]["specimens_seen_by_the_model"] == 7


def test_tables_by_class_wait_while_they_would_betray_a_hidden_specimen(client, study, reviewer, training, train):
    tested = [known(study, name, "test") for name in ["uric acid"] * 2 + ["whewellite"] * 5]
    model = train(["dino-colour"])

    def shown():
        [listed] = client.get(reverse("api:models", args=[study.slug])).json()["results"]
        assert listed == client.get(reverse("api:model", args=[model.pk])).json()
        assert listed["scores"]["test"]["specimen"]["model"]["accuracy"]["value"] == 1
        return "whewellite" in str(listed["scores"]), "Lab in rows" in client.get(model.get_absolute_url()).text

    # Seven and six are a crowd. Then five of one class are left, and then too few.
    for specimen, expected in zip(tested, [True, True, False, False, False, False, False], strict=True):
        assert shown() == (expected, expected)
        calls.waive(specimen=specimen, user=reviewer)
    assert shown() == (True, True)


def test_every_score_has_its_baselines_and_a_plain_verdict(client, study, train):
    # The scope and the wall both give the class away.
    for split in ("train", "test"):
        for name, scope, wall in [("whewellite", "A", 40), ("uric acid", "B", 200)] * 3:
            known(study, name, split, scope=scope, wall=wall, frames=1 + (split == "test"))
    model = train(["dino-colour"])
    score = model.headline
    assert (score["value"], score["count"], model.scores["test"]["frame"]["model"]["accuracy"]["count"]) == (1, 6, 12)
    assert [each["value"] for each in score["baselines"]] == [0.5, 1, 1]
    for name, arguments in (("model", [model.pk]), ("models", []), ("study", [])):
        text = client.get(reverse(name, args=[study.slug, *arguments])).text
        assert "commonest class 50.0%; scope only 100.0%; background only 100.0%" in text
        assert "The model does not beat the scope-only and background-only baselines." in text
    [(_, [by_specimen, _]), (_, unscored)] = client.get(model.get_absolute_url()).context["levels_by_split"]
    name, count, [precision, recall, _, auc] = by_specimen["classes"][0]
    assert (name, count, unscored) == ("uric acid", 3, [])
    assert [[each["value"] for each in row["rivals"]] for row in (precision, recall, auc)] == [
        [0.5, 1, 1],
        [1, 1, 1],
        [0.5, 1, 1],
    ]


def test_the_map_leaves_hidden_specimens_off(client, study, reviewer, training, train, settle, run_jobs, monkeypatch):
    # Compiling UMAP would take far longer than interpreting it for six points.
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    model = train(["dino-colour"])
    address = reverse("api:stone-map", args=[model.pk])
    with monkeypatch.context() as patch:
        patch.setattr(mapping, "lay_out", lambda *_, **__: (_ for _ in ()).throw(Refusal("No room.")))
        client.get(address)
        run_jobs(handler=jobs.MAP.handler, may_fail=True)
    job = client.get(address).json()["job"]
    assert (job["message"], Job.objects.filter(handler=jobs.MAP.handler).count()) == ("No room.", 1)
    client.post(reverse("specimen-job", args=[study.slug, job["id"]]))
    assert settle(address).json() == {"points": [], "hidden": 6, "job": None}
    calls.waive(specimen=training[0], user=reviewer)
    [point] = client.get(address).json()["points"]
    assert (point["specimen"], point["composition"]) == (training[0].pk, "whewellite")
    assert (
        reverse("frame", args=[study.slug, point["frame"]])
        in client.get(reverse("stone-map", args=[study.slug, model.pk])).text
    )


def test_queries_do_not_grow_with_specimens(client, study, reviewer, training, train, settle):
    train()
    urls = [reverse(name, args=[study.slug]) for name in ("specimens", "concordance", "api:concordance-table")]
    urls.append(reverse("specimen", args=[study.slug, training[0].pk]))

    def queries(more):
        for _ in range(more):
            calls.record_call(specimen=known(study, "uric acid", "test"), user=reviewer, composition="cystine")
        calls.waive_all(study=study, user=reviewer)
        settle(urls[-1])
        with CaptureQueriesContext(connection) as seen:
            assert [client.get(url).status_code for url in urls] == [200] * 4
        return len(seen)

    assert queries(1) == queries(4)
