import pytest

from annotate.review.models import QueueEntry, Review
from annotate.review.services import decisions
from annotate.review.services.comments import comments_for
from annotate.studies.models import Membership
from annotate.tracing.models import Tracing
from annotate.tracing.services import finishing, queue, revisions
from annotate.tracing.services.imported import add_imported
from mlcore.errors import Refusal
from tests import factories
from tests.reviewing import double_read, first_read, fresh, waiting


def imported(study):
    frame = factories.frame(study)
    return add_imported(frame=frame, content=revisions.Content([factories.shape(frame, origin="import")]))


def test_approval_makes_the_named_revision_ground_truth_once(study, tracer, reviewer, post):
    tracing = waiting(study, tracer)
    assert not Tracing.objects.ground_truth().filter(study=study)
    answer = post(f"/api/revisions/{tracing.head_id}/approve/")
    assert (answer.status_code, answer.json()["reviewer"]) == (201, reviewer.username)
    assert Tracing.objects.ground_truth().get(study=study).head_id == tracing.head_id
    assert not QueueEntry.objects.filter(study=study)
    assert post(f"/api/revisions/{tracing.head_id}/approve/").status_code == 400


def test_a_revision_that_was_replaced_since_it_was_seen_is_not_approved(study, tracer, post):
    changed, unchanged = waiting(study, tracer), waiting(study, tracer)
    seen = [str(changed.head_id), str(unchanged.head_id)]
    finishing.take_back(tracing=changed)
    factories.submitted(changed.frame, tracer, [factories.shape(changed.frame, (0, 0, 5, 5))])
    foreign = waiting(elsewhere := factories.study(), factories.member(elsewhere))

    answer = post(f"/api/studies/{study.slug}/review/approve/", revisions=[*seen, str(foreign.head_id)]).json()

    assert (answer["done"], set(answer["refused"])) == (1, {seen[0], str(foreign.head_id)})
    assert [fresh(each).state for each in (changed, unchanged, foreign)] == ["submitted", "approved", "submitted"]


def test_own_work_needs_the_studys_leave_and_a_lab_of_one_is_shown_the_way(study, admin, client):
    tracing = waiting(study, admin)
    client.force_login(admin)
    for action in (f"revisions/{tracing.head_id}/approve", f"tracings/{tracing.pk}/correction"):
        assert "own tracings" in client.post(f"/api/{action}/").json()["detail"]
    page = client.get(f"/studies/{study.slug}/review/").text
    assert "Nothing to review" in page
    assert "Allow reviewers to approve their own tracings" in page
    assert "allow approving your own" in client.get(f"/studies/{study.slug}/").text
    study.allow_self_review = True
    study.save()
    assert client.post(f"/api/revisions/{tracing.head_id}/approve/").status_code == 201


def test_returned_work_comes_first_for_its_tracer_with_the_pinned_comment(study, tracer, other, post, client):
    tracing, spare = waiting(study, tracer), factories.frame(study)
    post(f"/api/revisions/{tracing.head_id}/return/", comment="Left edge", pin={"x": 10.5, "y": 7})
    assert queue.take_next(study=study, tracer=other).frame == spare

    client.force_login(tracer)
    task = client.post(f"/api/studies/{study.slug}/next/").json()
    assert task["id"] == tracing.pk
    assert [(each["comment"], each["pin"]) for each in task["comments"]] == [("Left edge", {"x": 10.5, "y": 7})]
    factories.submitted(tracing.frame, tracer)
    assert not comments_for(fresh(tracing))
    assert QueueEntry.objects.filter(frame=tracing.frame)


@pytest.mark.parametrize(
    "body",
    [{"comment": " "}, {"comment": "x", "pin": {"x": 65, "y": 1}}, {"comment": "x", "pin": {"x": "nan", "y": 1}}],
)
def test_a_bad_return_changes_nothing(study, tracer, post, body):
    tracing = waiting(study, tracer)
    assert post(f"/api/revisions/{tracing.head_id}/return/", **body).status_code == 400
    assert fresh(tracing).state == "submitted"


@pytest.mark.parametrize("owner", ["import", "has left"])
def test_work_with_no_tracer_to_mend_it_goes_to_the_next_one(study, tracer, other, reviewer, client, owner):
    tracing = imported(study) if owner == "import" else waiting(study, other)
    Membership.objects.filter(user=other).delete()
    factories.frame(study)
    decisions.send_back(revision=tracing.head, reviewer=reviewer, comment="Too wide")

    client.force_login(tracer)
    task = client.post(f"/api/studies/{study.slug}/next/").json()
    assert task["frame"]["id"] == tracing.frame_id
    assert task["prefill"] == tracing.head.shape_data()
    assert [each["comment"] for each in task["comments"]] == ["Too wide"]
    mended = factories.submitted(tracing.frame, tracer)
    decisions.approve(revision=mended.head, reviewer=reviewer)
    assert (fresh(tracing).state, fresh(mended).scorable) == ("superseded", False)


def test_undoing_a_return_withdraws_the_comment(study, reviewer):
    tracing = imported(study)
    review = decisions.send_back(revision=tracing.head, reviewer=reviewer, comment="Slip")
    decisions.undo(review=review, reviewer=reviewer)
    assert (fresh(tracing).state, fresh(review).decision) == ("submitted", Review.Decision.WITHDRAWN)
    assert not tracing.frame.assignments.filter(done=False)
    assert QueueEntry.objects.filter(frame=tracing.frame)
    with pytest.raises(Refusal, match="no longer the latest"):
        decisions.undo(review=review, reviewer=reviewer)


def test_undo_stops_at_other_peoples_work(study, tracer, reviewer, admin):
    tracing = waiting(study, tracer)
    review = decisions.send_back(revision=tracing.head, reviewer=reviewer, comment="Mend")
    with pytest.raises(Refusal, match="your own"):
        decisions.undo(review=review, reviewer=admin)
    revisions.save(tracing=tracing, author=tracer, base=tracing.head_id, content=revisions.Content())
    with pytest.raises(Refusal, match="started to mend"):
        decisions.undo(review=review, reviewer=reviewer)


def test_choosing_one_read_sets_the_other_aside_until_the_frame_is_reopened(study, tracer, other, post):
    first, second = double_read(study, tracer, other)
    post(f"/api/revisions/{second.head_id}/approve/")
    assert (fresh(first).state, fresh(second).state) == ("superseded", "approved")
    assert post(f"/api/frames/{first.frame_id}/reopen/").status_code == 201
    assert (fresh(first).state, fresh(second).state, fresh(first.frame).status) == ("submitted",) * 3
    assert QueueEntry.objects.get(frame=first.frame).versions == 2
    assert post(f"/api/frames/{first.frame_id}/reopen/").status_code == 400


def test_reopening_does_not_put_returned_work_up_for_review(study, tracer, other, reviewer):
    first, second = double_read(study, tracer, other)
    decisions.send_back(revision=first.head, reviewer=reviewer, comment="No")
    decisions.undo(review=decisions.approve(revision=second.head, reviewer=reviewer), reviewer=reviewer)
    assert (fresh(first).state, fresh(second).state) == ("returned", "submitted")


def test_undoing_an_early_approval_brings_the_second_read_back(study, tracer, other, reviewer):
    first = first_read(study, tracer)
    review = decisions.approve(revision=first.head, reviewer=reviewer)
    assert queue.take_next(study=study, tracer=other) is None
    decisions.undo(review=review, reviewer=reviewer)
    second = queue.take_next(study=study, tracer=other)
    assert (second.frame, second.blind, second.prefill) == (first.frame, True, [])


@pytest.mark.parametrize("traced_by", [None, "tracer", "reviewer"])
def test_marking_unusable_and_reopening_leaves_the_frame_as_it_was(study, reviewer, request, traced_by):
    tracing = traced_by and waiting(study, request.getfixturevalue(traced_by))
    frame = fresh(tracing.frame if tracing else factories.frame(study))
    decisions.mark_unusable(frame=frame, reviewer=reviewer, reason="Blurred")
    assert fresh(frame).status == "unusable"
    assert not Tracing.objects.ground_truth().filter(study=study)
    decisions.reopen(frame=frame, reviewer=reviewer)
    assert fresh(frame).status == frame.status
    assert not tracing or (fresh(tracing).state, fresh(tracing).head_id) == ("submitted", tracing.head_id)


def test_approved_work_changes_only_by_reopening(study, reviewer, post):
    tracing = factories.approved(factories.frame(study))
    head = str(tracing.head_id)
    assert post(f"/api/revisions/{head}/return/", comment="x").status_code == 400
    assert post(f"/api/revisions/{head}/restore/", base=head).status_code == 400
    assert post(f"/api/tracings/{tracing.pk}/correction/").status_code == 400
    saved = post(f"/api/tracings/{tracing.pk}/correction/revisions/", base=head, shapes=[], submit=True)
    assert (saved.status_code, saved.json()["state"]) == (409, "approved")
    with pytest.raises(Refusal, match="reopening"):
        decisions.mark_unusable(frame=tracing.frame, reviewer=reviewer, reason="x")
    assert str(Tracing.objects.ground_truth().get(study=study).head_id) == head
