from datetime import timedelta

import numpy as np
import pytest
from django.core.files.storage import default_storage
from django.utils import timezone

from annotate.cases.models import Patient, Specimen
from annotate.jobs import running
from annotate.jobs import services as jobs
from annotate.jobs.models import Job
from annotate.labs.services.results import record_patient_result, record_result
from annotate.learning import services, snapshots
from annotate.learning.models import FrameVector, ModelVersion
from annotate.merging.services import merge_patients
from annotate.review.services.decisions import approve
from mlcore import masks
from mlcore.composition import features
from mlcore.errors import Refusal
from tests import factories

HALF = [(10, 5, 20, 20)]
COLOURS = {"whewellite": (120, 70, 30), "uric acid": (240, 200, 60), "cystine": (40, 200, 200)}


def traced(study, split="train", patients=1, composition=None):
    frames = []
    for _ in range(patients):
        picture = np.full((48, 64, 3), COLOURS[composition], np.uint8) if composition else None
        frames.append(factories.frame(study, picture, patient=f"n{Patient.objects.count()}", split=split))
        factories.approved(frames[-1])
        if composition:
            record_patient_result(patient=frames[-1].patient, user=None, text=composition)
    return frames


@pytest.fixture
def with_lab_results(study):
    return [frame for name in ("whewellite", "uric acid") for frame in traced(study, "train", 2, name)]


def test_only_approved_work_of_training_patients_trains(study, tracer, planted, retrain):
    stone = study.labels.get(name="stone").pk
    [whole], stone_only, empty = traced(study), factories.frame(study), factories.frame(study)
    factories.approved(stone_only, complete_labels=[stone])
    factories.approved(empty, [])
    factories.submitted(factories.frame(study), tracer)
    factories.approved(factories.frame(study, confirmed=False))
    held_out = traced(study, "validation") + traced(study, "test")
    version = retrain()
    areas = {
        each.shot.frame: [masks.area(counts, 48, 64) for _, counts in sorted(each.masks.items())]
        for each in planted.examples
    }
    assert areas == {whole: [300, 0, 0, 0], stone_only: [300], empty: [0, 0, 0, 0]}
    assert set(version.snapshot.frames.values_list("revision", "split")) == {
        (frame.tracings.get().head_id, frame.patient.split) for frame in [*areas, *held_out]
    }
    assert (version.recipe, version.seed, version.encoder) == ("fast", 0, study.encoder)
    assert {"python", "torch"} <= version.versions.keys()


def test_scores_come_from_scorable_tracings_with_patients_and_a_baseline(study, tracer, reviewer, planted, retrain):
    traced(study)
    traced(study, "test", 3)
    chosen_by_hand = factories.frame(study, patient="q", split="test")
    approve(revision=factories.submitted(chosen_by_hand, tracer).head, reviewer=reviewer)
    planted.boxes = HALF
    version = retrain()
    third = pytest.approx(2 / 3)
    found = {"value": third, "low": third, "high": third, "count": 3, "patients": 3}
    assert version.headline == {"title": "stone Dice", "split": "test", **found, "baseline": pytest.approx(1, abs=0.07)}
    assert not version.validation_scores


def test_with_few_patients_and_no_lab_results_the_segmenter_goes_live_unscored(study, retrain):
    traced(study)
    traced(study, "test", 2)
    first, second = retrain(), retrain()
    assert (first.live, first.headline, second.live, second.headline) == (True, None, False, None)
    assert (
        "Composition needs two classes"
        in services.last_job(services.RETRAIN, study.pk).result["skipped"]["dino-colour"]
    )


def test_a_model_goes_live_only_if_no_worse_on_validation_and_going_back_is_one_step(study, admin, planted, retrain):
    traced(study)
    [validation], tests = traced(study, "validation"), traced(study, "test", 3)
    planted.boxes = HALF
    first = retrain()
    planted.boxes, planted.by_frame = [(10, 5, 30, 20)], {validation.pk: []}
    better_on_test = retrain()
    assert (better_on_test.headline["value"], better_on_test.live) == (1, False)
    assert "0.0000 against 0.6667" in better_on_test.verdict
    planted.by_frame = {frame.pk: [] for frame in tests}
    worse_on_test = retrain()
    assert (worse_on_test.headline["value"], worse_on_test.live) == (0, True)
    assert retrain().live
    services.make_live(version=first, by=admin)
    assert list(study.models.filter(live=True)) == [first]


def test_going_back_during_a_retrain_is_not_undone_by_it(study, admin, planted, retrain):
    traced(study)
    traced(study, "validation")
    first, _ = retrain(), retrain()
    save = snapshots.Labels.save

    def go_back_first(labels):
        services.make_live(version=first, by=admin)
        return save(labels)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(snapshots.Labels, "save", go_back_first)
        assert "changed meanwhile" in retrain().verdict
    assert services.live_model(study.pk) == first


def test_too_few_labels_says_what_is_missing(study, tracer):
    def refusal():
        with pytest.raises(Refusal) as raised:
            services.retrain(study=study, by=None)
        return str(raised.value)

    assert "Trace and approve" in refusal()
    traced(study, "test")
    assert "only validation and test patients" in refusal()
    factories.submitted(factories.frame(study, patient="a"), tracer)
    assert "waiting (1)" in refusal()
    factories.approved(factories.frame(study, patient="a", confirmed=False))
    assert "blanking" in refusal()


def test_pressing_twice_gives_one_job_and_a_lost_worker_leaves_one_result(study, admin, planted, run_jobs):
    traced(study)
    job = services.retrain(study=study, by=admin)
    lost = running.Run(running.claim(Job.objects.filter(pk=job.pk)))
    assert services.retrain(study=study, by=admin) == job

    def another_worker_takes_over():
        planted.meanwhile = lambda: None
        Job.objects.filter(pk=job.pk).update(heartbeat_at=timezone.now() - timedelta(hours=1))
        jobs.requeue_abandoned()
        run_jobs(pk=job.pk)

    planted.meanwhile = another_worker_takes_over
    lost.perform()
    assert (study.models.count(), study.snapshots.count()) == (1, 1)
    assert len(default_storage.listdir(f"models/{study.pk}")[1]) == 1


def test_a_failed_run_leaves_the_live_model_and_nothing_else(study, planted, retrain, run_jobs):
    traced(study)
    live = retrain()

    def diverge():
        raise Refusal("Training diverged.")

    planted.meanwhile = diverge
    job = services.retrain(study=study, by=None)
    run_jobs(may_fail=True, pk=job.pk)
    job.refresh_from_db()
    assert (job.state, job.message) == ("failed", "Training diverged.")
    assert (list(study.models.all()), study.snapshots.count()) == ([live], 1)


def test_a_large_study_trains_on_a_bounded_set_with_every_patient_and_rare_label(study, planted, retrain, monkeypatch):
    monkeypatch.setitem(snapshots.MOST_FRAMES, "train", 8)
    study.labels.update(within=None)
    rare = factories.frame(study)
    factories.approved(rare, [factories.shape(rare, label="plug")])
    others = traced(study, patients=2)
    for _ in range(10):
        factories.approved(factories.frame(study))
    assert retrain().snapshot.frames.count() == 8
    assert {rare, *others} <= {each.shot.frame for each in planted.examples}


def test_a_stone_of_ambiguous_specimen_never_trains_composition(study):
    ambiguous, named = factories.frame(study), factories.frame(study)
    first, second = (Specimen.objects.create(procedure=named.recording.procedure, name=name) for name in "ab")
    record_result(specimen=first, user=None, text="cystine")
    record_result(specimen=second, user=None, text="struvite")
    factories.approved(ambiguous)
    study.labels.update(within=None)
    plaque = factories.shape(named, (40, 30, 50, 40), label="plaque", number=2)
    factories.approved(named, [factories.shape(named, specimen=second.pk), plaque])
    [stone] = snapshots.take(study).stones["train"]
    [(shot, counts, _)] = stone.sightings
    assert (stone.composition, shot.frame, masks.area(counts, 48, 64)) == ("struvite", named, 300)


def test_the_classifier_is_scored_and_gated_on_other_patients(study, with_lab_results, retrain, monkeypatch):
    for name in COLOURS:
        traced(study, "validation", 1, name)
    retrain()
    first = services.live_model(study.pk, "composition")
    assert first.settings["classes"] == ["uric acid", "whewellite"]
    # Each picture is all one colour, so the strongest baseline, the background alone, does as well as the model.
    assert (first.headline["value"], first.headline["baseline"]) == pytest.approx((2 / 3, 2 / 3))
    assert FrameVector.objects.filter(key__startswith="dino-colour").count() == 7 * 2  # Stones and backgrounds.

    for frame, swapped in zip(with_lab_results, ["uric acid"] * 2 + ["whewellite"] * 2, strict=True):
        record_result(specimen=Specimen.objects.get(procedure__patient=frame.patient), user=None, text=swapped)
    monkeypatch.setattr(features, "_texture", lambda *_: pytest.fail("a stone was described twice"))
    retrain(recipe="dino-colour")
    assert study.models.first().headline["value"] == 0
    assert services.live_model(study.pk, "composition") == first


@pytest.mark.parametrize("change", ["correction", "correction while training", "threshold", "grouping"])
def test_a_classifier_goes_stale_when_its_lab_truth_changes(study, with_lab_results, planted, retrain, change):
    def stale():
        return dict(ModelVersion.objects.with_staleness().filter(live=True).values_list("task", "stale"))

    def correct():
        specimen = Specimen.objects.get(procedure__patient=with_lab_results[0].patient)
        record_result(specimen=specimen, user=None, text="cystine")

    retrain()
    traced(study, "train", 1, "cystine")
    assert stale() == {"segmentation": False, "composition": False}
    if change == "correction":
        correct()
    elif change == "correction while training":
        planted.meanwhile = correct
        retrain()
    else:
        setattr(study, f"class_{change}", 80 if change == "threshold" else "four")
        study.save()
    assert stale() == {"segmentation": False, "composition": True}


def test_merging_a_test_patient_with_a_training_one_voids_the_test_scores(study, retrain):
    [training], _, tests = traced(study), traced(study, "validation", 3), traced(study, "test", 4)
    retrain()
    merge_patients(mistyped=tests[1].patient, into=tests[2].patient, user=None)
    assert study.models.get().headline["split"] == "test"
    merge_patients(mistyped=tests[0].patient, into=training.patient, user=None)
    version = study.models.with_staleness().get()
    assert (version.stale, version.scores["test"], version.headline["split"]) == (True, {}, "validation")


def test_a_test_patient_who_turns_out_to_have_gated_voids_the_test_scores_whatever_their_split_now(study, retrain):
    traced(study)
    validation, tests = traced(study, "validation", 3), traced(study, "test", 3)
    retrain()
    [newcomer] = traced(study)
    for frame in (tests[0], validation[0]):
        assert study.models.get().scores["test"]
        merge_patients(mistyped=frame.patient, into=newcomer.patient, user=None)
    scores = study.models.get().scores
    assert (scores["test"], bool(scores["validation"])) == ({}, True)
