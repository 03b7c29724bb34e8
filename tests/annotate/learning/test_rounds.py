import numpy as np
import pytest

from annotate.cases.models import Frame
from annotate.jobs.models import Job
from annotate.learning import rounds, services
from annotate.learning.models import Disagreement
from annotate.review.services import queue as review_queue
from annotate.tracing.models import Assignment
from annotate.tracing.services import finishing, queue
from annotate.tracing.services.imported import add_imported
from annotate.tracing.services.revisions import Content
from mlcore import masks
from tests import factories


@pytest.fixture(autouse=True)
def small_rounds(study, monkeypatch):
    factories.approved(factories.frame(study, patient="traced"))
    monkeypatch.setattr(rounds, "UNCERTAIN_FRAMES", 4)
    monkeypatch.setattr(rounds, "RANDOM_FRAMES", 2)
    monkeypatch.setattr(services, "FEWEST_WAITING", 2)


@pytest.fixture
def plant(study, planted):
    def make(patient, doubt=0.1, looks=None, **options):
        frame = factories.frame(study, patient=patient, **options)
        planted.doubts[frame.pk] = doubt
        vector = np.random.default_rng(frame.pk if looks is None else looks).normal(size=256)
        Frame.objects.filter(pk=frame.pk).update(vector=vector.astype(np.float16).tobytes())
        return frame

    return make


def waiting(study, **only):
    return [each.frame for each in Assignment.objects.filter(study=study, done=False, **only)]


def test_planted_uncertainties_come_out_in_order_spread_over_patients(study, tracer, plant, retrain):
    first, second, _third = plant("a", 0.9, looks=0), plant("a", 0.8), plant("a", 0.7)
    _near_duplicate = plant("a", 0.89, looks=0)
    other, another, _sure = plant("b", 0.6), plant("c", 0.3), plant("d", 0.02)
    _unconfirmed = plant("e", 1.0, confirmed=False)
    factories.approved(plant("f", looks=1))
    _like_a_traced_one = plant("f", 0.95, looks=1)
    retrain()
    assert waiting(study) == [first, other, second, another]
    assert "stone" in first.assignments.get().reason
    assert "90%" in first.assignments.get().reason
    assert queue.take_next(study=study, tracer=tracer).frame == first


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
    retrain()
    assert (waiting(study, round__number=1), waiting(study, round__number=2)) == ([held], [idle])
    assert masks.area(idle.assignments.get().prefill[0]["mask"], 48, 64) == 81
    assert Frame.objects.get(pk=skipped.pk).status == "new"


def test_going_back_brings_back_that_models_prefills(study, admin, plant, planted, retrain, run_jobs):
    frame, first = plant("a"), retrain()
    planted.boxes = [(0, 0, 9, 9)]
    retrain()
    services.make_live(version=first, by=admin)
    run_jobs(queue="train")
    assert masks.area(frame.assignments.get().prefill[0]["mask"], 48, 64) == 300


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
    monkeypatch.setattr(rounds, "MOST_SCORED", 4)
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
