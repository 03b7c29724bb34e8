"""Starting, watching, cancelling and resuming runs."""

import json
import threading
from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from annotate.jobs import running
from annotate.jobs import services as jobs
from annotate.jobs.models import Job
from annotate.learning import journal, policies, services, turns
from annotate.learning.models import Prediction, Round, TrainingRun
from annotate.learning.scoring import segmentation
from annotate.review.services.decisions import reopen
from annotate.sam import cache
from annotate.sam.models import CachedEmbedding
from annotate.tracing.models import Assignment
from mlcore import recipes
from mlcore.errors import Refusal
from tests import factories


class Death(BaseException):
    """Nothing catches it, as nothing catches the end of the process."""


def die(*_):
    raise Death


def crash(job):
    with pytest.raises(Death):
        running.Run(running.claim(Job.objects.filter(pk=job.pk))).perform()
    Job.objects.filter(pk=job.pk).update(heartbeat_at=timezone.now() - timedelta(hours=1))
    jobs.requeue_abandoned()


def checkpoints(job):
    folder = f"{journal.FOLDER}/{job.pk}"
    return default_storage.listdir(folder)[1] if default_storage.exists(folder) else []


@pytest.fixture
def frame(study):
    return factories.approved(factories.frame(study)).frame


def test_the_form_offers_every_recipes_settings_and_starts_a_run_with_those_given(study, frame, admin, client):
    client.force_login(admin)
    address = reverse("new-run", args=[study.slug])
    for recipe in recipes.RECIPES.values():
        form = client.get(address, {"recipe": recipe.name}).context["form"]
        assert [field.label for field in form.setting_fields()] == [each.title for each in recipe.settings]
    typed = {"recipe": "vgg16", "aim": "train", "seed": 4, "folds": 3, "trials": 9, "setting-augment": "no"}
    refused = client.post(address, typed | {"setting-epochs": "2.5"}).text
    assert "epochs must be a whole number" in refused
    assert not study.jobs.filter(queue="train").exists()
    assert "Train vgg16" in client.post(address, typed | {"setting-epochs": "2"}, follow=True).text
    asked = TrainingRun.objects.get().job.arguments
    assert (asked["settings"], asked["seed"], asked["folds"]) == ({"epochs": 2, "augment": False}, 4, 0)


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"settings": {"steps": 5}}, "Name the recipe"),
        ({"recipe": "fast", "settings": {"stpes": 5}}, "no setting named 'stpes'"),
        ({"recipe": "fast", "settings": {"dropout": "nan"}}, "dropout must be a number"),
        ({"recipe": "fast", "folds": 1}, "folds must be from 2"),
        ({"recipe": "fast", "trials": 10**6}, "trials must be from 2"),
        ({"recipe": "fast", "folds": 2, "as_default": True}, "keeps no model"),
        ({"recipe": "dino-colour", "trials": 5}, "no setting left"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_a_bad_request_is_refused_before_any_job(study, asked, cause):
    with pytest.raises(Refusal, match=cause):
        services.retrain(study=study, by=None, **asked)


def test_a_run_can_become_what_later_retrains_use(study, frame, planted, retrain):
    retrain(recipe="fast", settings={"dropout": "0.3"}, seed=7)
    assert (planted.settings, planted.seed, study.models.get().seed) == ({"dropout": 0.3}, 7, 7)
    retrain()
    assert planted.settings == {}
    retrain(recipe="fast", settings={"steps": 9}, as_default=True)
    retrain()
    assert planted.settings == {"steps": 9}


def test_the_loss_curve_shows_during_the_run_and_stays_small(study, frame, admin, client, planted, retrain):
    client.force_login(admin)
    seen = []

    def learn():
        planted.monitor.loss(1, 5.0)
        seen.append(client.get(TrainingRun.objects.get().get_absolute_url()).context["charts"][0])
        for step in range(2, 5001):
            planted.monitor.loss(step, 5 - step / 1000)

    planted.meanwhile = learn
    [(name, points)] = client.get(reverse("api:run", args=[retrain().run_id])).json()["curves"]
    assert json.loads(seen[0].json)["series"][0]["points"][0]["y"] == 5
    assert name == "fast"
    assert journal.MOST_POINTS / 2 <= len(points) < journal.MOST_POINTS
    assert points[-1][0] > 4950
    assert all(loss == pytest.approx(5 - step / 1000, abs=0.02) for step, loss in points)


def test_a_crash_resumes_from_the_newest_checkpoint_with_the_same_frames(study, frame, planted, run_jobs):
    def learn_and_die():
        for step in (1, 2, 3):
            planted.monitor.loss(step, 1)
            planted.monitor.save(b"step %d" % step)
        die()

    job, planted.meanwhile = services.retrain(study=study, by=None), learn_and_die
    crash(job)
    assert len(checkpoints(job)) == 1
    factories.approved(factories.frame(study))
    found = []
    planted.meanwhile = lambda: found.append(planted.monitor.saved())
    run_jobs(pk=job.pk)
    assert (found, [each.shot.frame for each in planted.examples]) == ([b"step 3"], [frame])
    assert (study.models.get().live, checkpoints(job)) == (True, [])


@pytest.mark.parametrize("is_reopened", [False, True])
def test_a_finished_model_survives_a_crash_unless_its_labels_changed(
    study, frame, reviewer, planted, run_jobs, is_reopened
):
    factories.approved(factories.frame(study))
    job, trainings = services.retrain(study=study, by=None), []
    planted.meanwhile = lambda: trainings.append(len(planted.examples))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segmentation, "assess", die)
        crash(job)
    if is_reopened:
        reopen(frame=frame, reviewer=reviewer)
    run_jobs(pk=job.pk)
    assert trainings == ([2, 1] if is_reopened else [2])
    assert study.models.get().snapshot.frames.count() == trainings[-1]


def test_cancelling_keeps_no_model_and_no_checkpoint(study, frame, admin, client, planted, run_jobs):
    client.force_login(admin)
    job = services.retrain(study=study, by=admin)

    def cancel():
        planted.monitor.save(b"first")
        client.post(reverse("job-cancel", args=[job.pk]))
        planted.monitor.save(b"second")
        pytest.fail("it went on")

    planted.meanwhile = cancel
    run_jobs(pk=job.pk)
    assert (study.models.count(), checkpoints(job)) == (0, [])
    assert "was cancelled" in client.get(reverse("run", args=[study.slug, job.pk])).text


@pytest.mark.parametrize("fault", ["is lost", "loads but cannot predict"])
def test_a_broken_live_model_does_not_fail_the_run(study, frame, planted, run_jobs, fault):
    factories.approved(factories.frame(study, patient="v", split="validation"))
    run_jobs(pk=services.retrain(study=study, by=None, recipe="fast").pk)
    name = study.models.get().weights.name
    default_storage.delete(name)
    if fault != "is lost":
        default_storage.save(name, ContentFile(b"{}"))
    run_jobs(pk=services.retrain(study=study, by=None, recipe="fast").pk)
    new = study.models.first()
    assert (new.live, "could not be run" in new.verdict) == (False, True)


def test_a_run_waits_while_another_process_has_the_device(study, frame, planted, monkeypatch):
    monkeypatch.setattr(turns, "MILLISECONDS_BETWEEN_LOOKS", 20)
    has_it, may_end, events = threading.Event(), threading.Event(), []

    def other_run():
        with turns.turn(None):
            has_it.set()
            may_end.wait(20)
            events.append("the other ended")
        connection.close()

    other = threading.Thread(target=other_run)
    other.start()
    assert has_it.wait(20)
    planted.meanwhile = lambda: events.append("trained")
    running.see_through(services.retrain(study=study, by=None), lambda _, __, said: "Waiting" in said and may_end.set())
    other.join()
    assert (may_end.is_set(), events) == (True, ["the other ended", "trained"])


def test_a_retrain_starts_after_every_n_approvals(study, planted, run_jobs, django_capture_on_commit_callbacks):
    def approve(count):
        with django_capture_on_commit_callbacks(execute=True):
            for _ in range(count):
                factories.approved(factories.frame(study))
        return list(TrainingRun.objects.filter(job__state="queued", is_automatic=True))

    assert not approve(3)
    policies.retrain_every(study=study, every=2, by=None)
    assert not approve(1)
    [first] = approve(1)
    assert approve(2) == [first]
    run_jobs(pk=first.pk)
    assert not approve(1)
    [second] = approve(1)
    # Approvals that come during a retrain are not in it, so they count towards the next.
    planted.meanwhile = lambda: approve(2)
    run_jobs(pk=second.pk)
    assert len(approve(0)) == 1


def test_automatic_retraining_is_set_on_the_page_and_through_the_api(study, admin, client):
    client.force_login(admin)
    page, api = (reverse(name, args=[study.slug]) for name in ("runs", "api:training-policy"))
    assert "0 of 25 so far" in client.post(page, {"every": 25}, follow=True).text
    assert client.put(api, {"every": -1}, content_type="application/json").status_code == 400
    assert client.get(api).json()["every"] == 25
    client.post(page, {"every": ""})
    assert client.get(api).json()["every"] == 0


def test_old_predictions_go_but_for_the_frames_of_their_rounds(study, frame, retrain):
    factories.approved(factories.frame(study, patient="v", split="validation"))
    old, chosen = retrain(), factories.frame(study)
    Assignment.objects.create(study=study, frame=chosen, round=Round.objects.create(study=study, number=9, model=old))
    for each in (frame, chosen):
        Prediction.objects.create(model=old, frame=each, masks={}, uncertainty=0)
    assert retrain().live
    assert [row.frame for row in Prediction.objects.all()] == [chosen]


def test_a_full_cache_keeps_the_embeddings_that_the_last_retrain_used(study, frame, retrain, monkeypatch):
    retrain()
    newer = factories.approved(factories.frame(study)).frame
    for each, lot in ((frame, 0.9), (newer, 0.1)):
        study.frames.filter(pk=each.pk).update(lot=lot)
        CachedEmbedding.objects.create(**cache.key_of(each, study.encoder)._asdict(), file="none", size=10)
    monkeypatch.setattr(cache, "BUDGET", 10)
    cache.trim()
    assert CachedEmbedding.objects.get(frame__study=study).frame == frame
