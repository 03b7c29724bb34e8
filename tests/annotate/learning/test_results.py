"""What a model's page, its card and the study's progress say."""

import pytest
from django.urls import reverse

from annotate.cases.models import Procedure, Recording
from annotate.learning import progress, services
from annotate.review.services.decisions import approve
from annotate.tracing.models import Tracing
from mlcore import masks
from tests import factories

HALF = [(10, 5, 20, 20)]


@pytest.fixture
def validation(study):
    factories.approved(factories.frame(study))
    frames = [factories.frame(study, patient=f"secret{number}", split="validation") for number in range(4)]
    for frame in frames:
        factories.approved(frame)
    Procedure.objects.filter(patient__in=[frame.patient for frame in frames[:3]]).update(scope="<Flex>")
    return frames


def test_the_page_has_each_measure_by_label_and_scope_and_the_worst_validation_frames(
    study, validation, reviewer, client, planted, retrain
):
    test = factories.approved(factories.frame(study, patient="t", split="test")).frame
    planted.by_frame = {validation[0].pk: HALF, validation[3].pk: [], test.pk: []}
    version = retrain()
    stone = version.scores["validation"]["stone"]
    assert [stone[name]["value"] for name in ("dice", "precision", "recall")] == pytest.approx([2 / 3, 1, 0.625])
    assert (stone["scopes"]["<Flex>"]["value"], stone["scopes"][""]) == (pytest.approx(8 / 9), None)
    client.force_login(reviewer)
    page = client.get(version.get_absolute_url()).text
    assert all(text in page for text in ("Mean IoU", "0.625", "Stone, scope &lt;Flex&gt;", "secret3"))

    address = reverse("api:model-validation", args=[version.pk])
    worst = client.get(address).json()["worst"]
    found = [(each["frame"], *(masks.area(each[side], 48, 64) for side in ("traced", "predicted"))) for each in worst]
    assert found == [(validation[3].pk, 300, 0), (validation[0].pk, 300, 150)]
    Recording.objects.update(confirmed_at=None)
    assert not client.get(address).json()["worst"]


def test_any_model_is_compared_with_the_one_that_is_live_now(study, validation, admin, client, planted, retrain):
    def against(version):
        return client.get(reverse("api:model-validation", args=[version.pk])).json()["against_live"]

    first = retrain()
    factories.approved(factories.frame(study, patient="late", split="validation"))
    planted.boxes = HALF
    worse = retrain()
    client.force_login(admin)
    assert against(first) is None
    [stone] = against(worse)["labels"]
    assert (stone["frames"], stone["rival_dice"], stone["lead"]["high"]) == (5, 1, pytest.approx(-1 / 3))
    assert all(text in client.get(worse.get_absolute_url()).text for text in ("Worse", "Promote"))
    services.make_live(version=worse, by=admin)
    assert all(text in client.get(first.get_absolute_url()).text for text in ("Better", "Roll back"))
    services.make_live(version=first, by=admin)
    assert "Promote" in client.get(worse.get_absolute_url()).text


def test_validation_frames_that_show_nothing_cannot_unseat_a_scored_model(study, planted, retrain):
    factories.approved(factories.frame(study))
    for patient in "abc":
        factories.approved(factories.frame(study, patient=patient, split="test"))
    factories.approved(factories.frame(study, patient="v", split="validation"), [])
    planted.boxes = []
    first = retrain()
    assert (retrain().live, services.live_model(study.pk)) == (False, first)


def test_the_card_has_scores_and_no_identifiers(study, validation, admin, client, planted, run_jobs):
    run_jobs(pk=services.retrain(study=study, by=admin).pk)
    client.force_login(admin)
    card = client.get(reverse("api:model-card", args=[study.models.get().pk])).text
    assert "validation stone Dice 1.000 (95% interval 1.000 to 1.000, 4 patients); baseline" in card
    assert "| Validation | 4 | 4 | 0 |" in card
    assert not [name for name in ("secret", study.name, study.slug, admin.username, "Flex") if name in card]


def test_progress_sets_accuracy_and_effort_against_the_labels_spent(
    study, validation, tracer, reviewer, planted, retrain, monkeypatch
):
    monkeypatch.setattr(progress, "FEWEST_IN_A_STRETCH", 2)
    planted.boxes = HALF
    retrain()
    for clicks, prefill in ((8, []), (6, []), (1, [{"number": 1}]), (5, [])):
        tracing = factories.submitted(factories.frame(study), tracer)
        approve(revision=tracing.head, reviewer=reviewer)
        Tracing.objects.filter(pk=tracing.pk).update(clicks=clicks, active_ms=clicks * 500, prefill=prefill)
    planted.boxes = [(10, 5, 30, 20)]
    retrain()
    planted.boxes = []
    assert not retrain().live
    assert [(row["labels"], round(row["value"], 2)) for row in progress.accuracy(study)] == [(5, 0.67), (9, 1)]
    effort = [(row["labels"], row["prefilled"], row["clicks"], row["seconds"]) for row in progress.effort(study)]
    assert effort == [(7, False, 7, 3.5), (9, False, 5, 2.5), (9, True, 1, 0.5)]
