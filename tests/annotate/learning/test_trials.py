"""Cross-validation and the search."""

import pytest
from django.urls import reverse

from annotate.jobs.models import Job
from annotate.labs.services.results import record_patient_result
from annotate.learning import policies, services
from annotate.learning.models import TrainingRun
from annotate.review.services.decisions import approve
from mlcore.errors import Refusal
from tests import factories
from tests.annotate.learning.test_runs import crash, die

ONLY_DROPOUT = {"learning_rate": 0.001, "weight_decay": 0, "augmentation": 1}


@pytest.fixture
def frames(study):
    splits = {"train": "aabcd", "validation": "v", "test": "t"}
    made = {split: [factories.frame(study, patient=code, split=split) for code in splits[split]] for split in splits}
    for frame in (frame for some in made.values() for frame in some):
        factories.approved(frame)
    return made


def test_folds_hold_out_whole_training_patients_and_score_only_unaided_tracings(
    study, frames, tracer, reviewer, admin, client, planted, run_jobs
):
    aided = factories.frame(study, patient="a")
    approve(revision=factories.submitted(aided, tracer).head, reviewer=reviewer)
    learnt, planted.boxes = [], [(10, 5, 20, 20)]
    planted.meanwhile = lambda: learnt.append({each.shot.frame for each in planted.examples})
    job = services.retrain(study=study, by=None, recipe="fast", folds=2)
    run_jobs(pk=job.pk)

    first, second = ({frame.patient.code for frame in fold} for fold in learnt)
    assert (first | second, first & second) == (set("abcd"), set())
    assert learnt[0] | learnt[1] == {*frames["train"], aided}
    assert sorted(planted.looked_at) == [frame.pk for frame in frames["train"]]
    run = TrainingRun.objects.get()
    assert run.trials[0]["folds"] == pytest.approx([2 / 3, 2 / 3])
    assert (run.best_trial["score"]["patients"], study.models.count()) == (4, 0)
    client.force_login(admin)
    assert "Baseline: the average mask" in client.get(run.get_absolute_url()).text


def test_too_few_patients_for_the_folds_says_so(study, frames, planted, run_jobs):
    job = services.retrain(study=study, by=None, recipe="fast", folds=5)
    run_jobs(may_fail=True, pk=job.pk)
    assert "5 folds need 5 training patients who can be scored, and there are 4" in Job.objects.get(pk=job.pk).message


def test_a_search_meets_other_patients_only_with_its_winner_and_resumes(
    study, frames, admin, client, planted, run_jobs
):
    tried = []

    def learn():
        if len(tried) == 3 and not Job.objects.filter(attempt=2).exists():
            die()
        tried.append(planted.settings)
        assert not {frames["validation"][0].pk, frames["test"][0].pk} & set(planted.looked_at)
        if len(tried) == 5:
            raise Refusal("Training diverged.")
        planted.boxes = [(10, 5, 30 if len(tried) in (3, 4) else 20, 20)]

    planted.meanwhile = learn
    job = services.retrain(
        study=study, by=None, recipe="fast", settings=ONLY_DROPOUT, folds=2, trials=4, as_default=True
    )
    crash(job)
    run_jobs(pk=job.pk)

    run = TrainingRun.objects.get()
    assert [trial["failure"] for trial in run.trials] == ["", "", "Training diverged.", ""]
    assert tried == [run.trials[number]["settings"] for number in (0, 0, 1, 1, 2, 3, 3, 1)]
    assert len({each["dropout"] for each in tried}) > 2
    assert all(each.items() >= ONLY_DROPOUT.items() for each in tried)
    # Its scores are its own, and not the perfect one of the trial that won.
    version = study.models.get()
    assert (run.best_trial["score"]["value"], version.live, version.headline) == (1, True, None)
    assert policies.default_recipes(study)["fast"] == run.trials[1]["settings"]
    client.force_login(admin)
    assert "flattered" in client.get(run.get_absolute_url()).text
    assert client.get(reverse("api:runs", args=[study.slug])).json()["results"][0]["best_trial"] == run.trials[1]


def test_a_retrain_goes_ahead_between_folds(study, frames, planted, run_jobs):
    folded, order = services.retrain(study=study, by=None, recipe="fast", folds=2), []

    def learn():
        order.append(len({each.patient for each in planted.examples}))
        if len(order) == 1:
            services.retrain(study=study, by=None, recipe="fast")

    planted.meanwhile = learn
    run_jobs(pk=folded.pk)
    assert order == [2, 4, 2]


def test_a_classifier_is_cross_validated_beside_its_baselines(study, frames, planted, run_jobs):
    frames = [*frames["train"][1:], *(factories.approved(factories.frame(study, patient=code)).frame for code in "ef")]
    for number, frame in enumerate(frames):
        record_patient_result(patient=frame.patient, user=None, text=("cystine", "struvite")[number % 2])
    run_jobs(pk=services.retrain(study=study, by=None, recipe="dino-colour", folds=3).pk)
    run = TrainingRun.objects.get()
    assert (run.best_trial["score"]["count"], run.baselines["Commonest class"]["value"]) == (6, 0.5)
    assert "Background only" in run.baselines
