import numpy as np
import pytest

from annotate.cases.models import Frame
from annotate.jobs.models import Job
from annotate.learning import services
from annotate.learning.models import Disagreement
from annotate.review.services import queue as review_queue
from annotate.rounds import choosing, outlooks, starting
from annotate.rounds.models import Outlook
from annotate.sam.services import embed_ahead
from annotate.tracing.models import Assignment
from annotate.tracing.services import finishing, queue
from annotate.tracing.services.imported import add_imported
from annotate.tracing.services.revisions import Content
from mlcore import masks
from mlcore.examples import Call
from tests import factories


def waiting(study, **only):
    return [each.frame for each in Assignment.objects.filter(study=study, done=False, **only)]


def test_the_default_takes_doubted_frames_over_patients_and_says_why(study, tracer, plant, retrain):
    first, second, _over_the_cap = plant("a", 0.9, looks=0), plant("a", 0.7), plant("a", 0.55)
    _near_duplicate = plant("a", 0.85, looks=0)
    other, another, _sure = plant("b", 0.45), plant("c", 0.3), plant("d", 0.02)
    _unconfirmed, _dark = plant("e", 1.0, confirmed=False), plant("g", 1.0, picture=np.zeros((48, 64, 3), np.uint8))
    factories.approved(plant("f", looks=1))
    _like_a_traced_one = plant("f", 0.95, looks=1)
    retrain()
    assert waiting(study) == [first, other, another, second]
    assert first.assignments.get().reason.startswith("Uncertainty 90%")
    assert queue.take_next(study=study, tracer=tracer).frame == first


def test_a_label_that_few_tracings_show_is_favoured(study, plant, planted, retrain):
    for number in range(5):
        frame = plant(f"t{number}")
        factories.approved(frame)
    frame, planted.label = plant("a"), study.labels.get(name="plug").pk
    retrain()
    assert "may show plug, which is rare so far" in frame.assignments.get().reason


def test_the_admins_strategy_chooses_and_later_rounds_keep_it(study, admin, plant, retrain, run_jobs):
    doubted, sure = plant("a", 0.9), plant("b", 0.2)
    retrain()
    for strategy, order in [("entropy", [sure, doubted]), ("", [sure, doubted]), ("disagreement", [doubted, sure])]:
        services.request_round(study=study, by=admin, strategy=strategy)
        run_jobs(queue="train")
        assert waiting(study) == order
    assert "differ by 90%" in doubted.assignments.get().reason
    services.request_round(study=study, by=admin, strategy="diversity")
    run_jobs(queue="train")
    assert [each.strategy for each in study.rounds.all()] == [
        *("balanced", "entropy", "entropy", "disagreement", "diversity")
    ]
    assert all(each.prefill for each in study.rounds.last().assignments.all())


def test_composition_uncertainty_asks_the_classifier_about_the_predicted_stone(
    study, admin, plant, planted, retrain, run_jobs, monkeypatch
):
    clear, mixed, empty = plant("a", 0.9), plant("b", 0.1), plant("c", 0.5)
    planted.by_frame = {empty.pk: []}
    segmenter, real = retrain(), outlooks.loaded
    segmenter.pk, segmenter.task = None, "composition"
    segmenter.save()

    class Classifier:
        def predict(self, sightings):
            [(shot, counts, _)] = sightings
            assert masks.area(counts, 48, 64) == 300
            chance = 0.5 if shot.frame == mixed else 0.9
            return Call("a", chance, False, {"a": chance, "b": 1 - chance})

    monkeypatch.setattr(outlooks, "loaded", lambda row: Classifier() if row.task == "composition" else real(row))
    services.request_round(study=study, by=admin, strategy="composition")
    run_jobs(queue="train")
    assert waiting(study) == [mixed, clear, empty]
    assert "47% uncertain" in clear.assignments.get().reason


def test_with_no_model_tracers_start_from_clusters_and_chance(study, tracer, plant, retrain, monkeypatch):
    monkeypatch.setattr(starting, "TYPICAL_FRAMES", 3)
    monkeypatch.setattr(starting, "SCORING_FRAMES", 1)
    centres = [plant(f"c{looks}", looks=looks) for looks in range(3)]
    for looks, size in enumerate([8, 5, 3]):
        for number in range(size):
            plant(f"p{number}", looks=looks, noise=0.6)
    held_out = [plant(split, split=split) for split in ("validation", "test")]
    first = queue.take_next(study=study, tracer=tracer)
    assert (first.frame, first.scorable, study.rounds.count()) == (centres[0], False, 0)
    assert set(waiting(study, at_random=False)) == set(centres)
    assert "cluster of 9 frames" in centres[0].assignments.get().reason
    second = queue.take_next(study=study, tracer=tracer, besides=[first.frame_id])
    assert (second.frame in held_out, second.scorable) == (True, True)
    retrain()
    assert waiting(study, round=None) == [first.frame, second.frame]


def test_new_recordings_are_scored_as_they_arrive_within_a_bounded_pool(
    study, plant, planted, retrain, run_jobs, monkeypatch
):
    monkeypatch.setattr(outlooks, "MOST_KEPT", 2)
    queued = [plant("a"), plant("b")]
    retrain()
    arrivals = [factories.frame(study, patient=f"new{number}") for number in range(3)]
    factories.frame(study, patient="held out", split="test")
    planted.doubts |= {frame.pk: doubt for frame, doubt in zip(arrivals, (0.5, 0.1, 0.9), strict=True)}
    embed_ahead(study)
    run_jobs()
    assert {each.frame for each in Outlook.objects.all()} == {*queued, arrivals[0], arrivals[2]}
    monkeypatch.setattr(outlooks, "MOST_SCORED", 0)
    planted.looked_at.clear()
    services.request_round(study=study, by=None)
    run_jobs(queue="train")
    assert waiting(study, at_random=False) == [arrivals[2], arrivals[0]]
    assert arrivals[2].pk not in planted.looked_at


def test_training_frames_are_prefilled_as_separate_shapes(study, tracer, plant, planted, retrain):
    plant("a")
    planted.boxes = [(0, 0, 4, 4), (20, 20, 40, 30)]
    retrain()
    tracing = queue.take_next(study=study, tracer=tracer)
    shapes = [(each["number"], each["origin"], masks.bounds(each["mask"], 48, 64)) for each in tracing.prefill]
    assert shapes == [(1, "model", (20, 20, 40, 30)), (2, "model", (0, 0, 4, 4))]
    assert not tracing.scorable
    assert factories.submitted(tracing.frame, tracer, tracing.prefill).state == "submitted"


def test_held_out_frames_are_drawn_by_chance_alone_with_no_prefill(study, tracer, plant, planted, retrain):
    held_out = [plant(split, split=split) for split in ["validation", "test"] * 4]
    drawn = []
    for doubts in (range(8), range(8, 0, -1)):
        planted.doubts = {frame.pk: doubt / 8 for frame, doubt in zip(held_out, doubts, strict=True)}
        queue.withdraw(Assignment.objects.all())
        study.rounds.all().delete()
        retrain()
        drawn.append(waiting(study))
    assert drawn[0] == drawn[1]
    assert sorted(frame.patient.split for frame in drawn[0]) == ["test", "validation"]
    tracing = queue.take_next(study=study, tracer=tracer)
    assert (tracing.prefill, tracing.scorable) == ([], True)


def test_a_new_round_replaces_only_what_nobody_has_started(study, tracer, plant, planted, retrain):
    held, skipped, idle = plant("a", 0.9), plant("b", 0.8), plant("c", 0.7)
    retrain()
    queue.take_next(study=study, tracer=tracer)
    finishing.skip(tracing=queue.take_next(study=study, tracer=tracer, besides=[held.pk]))
    planted.boxes = [(0, 0, 9, 9)]
    factories.approved(tiny := plant("v", split="validation"), [factories.shape(tiny, (0, 0, 9, 9))])
    retrain()
    assert (waiting(study, round__number=1), waiting(study, round__number=2)) == ([held], [idle])
    assert masks.area(idle.assignments.get().prefill[0]["mask"], 48, 64) == 81
    assert Frame.objects.get(pk=skipped.pk).status == "new"


def test_going_back_brings_back_that_models_prefills(study, admin, plant, planted, retrain, run_jobs):
    frame, first = plant("a"), retrain()
    planted.boxes = [(0, 0, 9, 9)]
    services.make_live(version=retrain(), by=admin)
    run_jobs(queue="train")
    assert masks.area(frame.assignments.get().prefill[0]["mask"], 48, 64) == 81
    services.make_live(version=first, by=admin)
    run_jobs(queue="train")
    assert masks.area(frame.assignments.get().prefill[0]["mask"], 48, 64) == 300


def test_a_round_is_dropped_if_its_model_is_rolled_back_meanwhile(study, admin, plant, retrain, run_jobs, monkeypatch):
    plant("a")
    first, second, prefill = retrain(), retrain(), choosing.prefill

    def roll_back(*given):
        services.make_live(version=first, by=admin)
        return prefill(*given)

    monkeypatch.setattr(choosing, "prefill", roll_back)
    services.make_live(version=second, by=admin)
    run_jobs(queue="train")
    assert [each.model for each in study.rounds.all()] == [first] * 3


def test_tracers_keep_getting_prefills_without_a_retrain(study, tracer, plant, retrain, run_jobs):
    def trace_all():
        count = 0
        while tracing := queue.take_next(study=study, tracer=tracer):
            count += bool(tracing.prefill)
            factories.submitted(tracing.frame, tracer)
            run_jobs(queue="train")
        return count

    for patient in "abcdefghi":
        plant(patient)
    retrain()
    assert trace_all() == 9
    assert (study.models.count(), Job.objects.filter(title=services.NEXT_ROUND.title).count()) == (1, 3)
    for patient in "jkl":
        plant(patient)
    assert trace_all() == 2


def test_a_large_study_scores_a_bounded_pool_with_the_odd_one_out(study, plant, planted, retrain, monkeypatch):
    monkeypatch.setattr(outlooks, "MOST_SCORED", 4)
    for _ in range(20):
        plant("a", looks=0)
    odd = plant("a", 0.9, looks=1)
    retrain()
    assert len(planted.looked_at) == 4
    assert waiting(study)[0] == odd


def test_review_gets_disagreement_before_and_after_a_model_exists(study, tracer, plant, retrain, run_jobs):
    def submit(frame, box):
        factories.submitted(
            frame, tracer, [factories.shape(frame, box), factories.shape(frame, label="plug", number=2)]
        )

    early, in_round = plant("a"), plant("b")
    submit(early, (10, 5, 30, 20))
    retrain()
    submit(in_round, (10, 5, 20, 20))
    assert Disagreement.objects.count() == 2
    submit(late := plant("c"), (40, 30, 50, 40))
    run_jobs(queue="train")
    order = [(entry.frame, round(entry.doubt, 2)) for entry in review_queue.entries(study)]
    assert order == [(late, 1), (in_round, 0.33), (early, 0)]


def test_imported_tracings_are_compared_after_their_import(
    plant, retrain, run_jobs, django_capture_on_commit_callbacks
):
    retrain()
    frame = plant("a")
    with django_capture_on_commit_callbacks(execute=True):
        add_imported(frame=frame, content=Content([factories.shape(frame, (10, 5, 20, 20))]))
        assert not Job.objects.filter(title=services.COMPARE.title).exists()
    run_jobs(queue="train")
    assert Disagreement.objects.get().value == pytest.approx(1 / 3)
