import pytest

from annotate.learning.services import request_round
from annotate.review.services import decisions
from annotate.rounds import services
from annotate.rounds.models import Check
from mlcore.errors import Refusal
from tests import factories

ELSEWHERE = (40, 30, 60, 45)


def wrong(frame, **options):
    return factories.approved(frame, [factories.shape(frame, ELSEWHERE)], **options)


def disputed(study):
    return [check.revision.tracing.frame for check in services.disputes(study)]


def test_the_live_model_judges_only_what_it_did_not_learn_from(study, tracer, reviewer, plant, retrain, run_jobs):
    wrong(plant("learnt"))
    retrain()
    later, unsure, right = wrong(plant("a")), wrong(plant("b", doubt=0.8)), factories.approved(plant("c"))
    factories.approved(plant("d"), [], complete_labels=[study.labels.get(name="plug").pk])
    wrong(plant("scores", split="validation"))
    chosen = plant("chosen", doubt=0.2, split="test")
    decisions.approve(revision=factories.submitted(chosen, tracer, []).head, reviewer=reviewer)
    request_round(study=study, by=None)
    run_jobs(queue="train")
    assert disputed(study) == [later.frame, chosen]
    assert Check.objects.count() == 5
    assert (unsure.head.label_check.dice, right.head.label_check.dice) == (0, 1)


def test_each_fold_is_judged_by_a_model_that_never_saw_its_patients(study, admin, plant, planted, run_jobs):
    with pytest.raises(Refusal, match="two training patients"):
        services.check_all(study=study, by=admin)
    bad = wrong(plant("a"))
    for patient in "abcd":
        factories.approved(plant(patient))
    wrong(plant("scores", split="test"))
    judged = []
    for job in services.check_all(study=study, by=admin):
        planted.looked_at.clear()
        run_jobs(pk=job.pk)
        taught = {each.patient for each in planted.examples}
        theirs = set(study.frames.filter(pk__in=planted.looked_at).values_list("patient", flat=True))
        assert (len(taught | theirs), taught & theirs) == (5, set())
        judged += planted.looked_at
    assert sorted(judged) == sorted(study.frames.filter(patient__split="train").values_list("pk", flat=True))
    assert disputed(study) == [bad.frame]


@pytest.mark.parametrize(("reopen", "status"), [(False, "approved"), (True, "submitted")])
def test_a_settled_dispute_stays_settled(study, reviewer, plant, run_jobs, reopen, status):
    bad = wrong(plant("a"))
    services.check_all(study=study, by=None)
    run_jobs(queue="train")
    check = services.disputes(study).get()
    services.settle(check=check, reviewer=reviewer, reopen=reopen)
    assert study.frames.get(pk=bad.frame_id).status == status
    with pytest.raises(Refusal, match="settled"):
        services.settle(check=check, reviewer=reviewer, reopen=True)
    if reopen:
        decisions.approve(revision=bad.head, reviewer=reviewer)
    services.check_all(study=study, by=None)
    run_jobs(queue="train")
    assert disputed(study) == []
