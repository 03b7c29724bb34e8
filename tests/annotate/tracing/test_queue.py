from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import IntegrityError, connection
from django.utils import timezone

from annotate.cases.models import Frame
from annotate.review.services.bulk import queue_for_tracing
from annotate.review.services.decisions import approve, reopen, send_back
from annotate.studies.models import Role
from annotate.studies.services import change_role
from annotate.tracing.models import Assignment, Tracing
from annotate.tracing.services import finishing, practice, queue, revisions
from mlcore.errors import Refusal
from tests import factories
from tests.reviewing import first_read


def test_a_held_frame_goes_to_nobody_else_until_its_lease_ends(post, study, tracer):
    frame, other = factories.frame(study), factories.member(study)
    mine = post(tracer, f"studies/{study.slug}/next").json()
    assert post(other, f"studies/{study.slug}/next").status_code == 204
    assert "Somebody else" in post(other, f"frames/{frame.pk}/open").json()["detail"]

    Assignment.objects.update(held_until=timezone.now())
    assert post(other, f"studies/{study.slug}/next").json()["frame"]["id"] == frame.pk
    assert post(tracer, f"tracings/{mine['id']}/renew").status_code == 409
    assert post(tracer, f"frames/{frame.pk}/open").status_code == 400


def test_unconfirmed_frames_are_not_handed_out(post, study, tracer):
    frame = factories.frame(study, confirmed=False)
    assert post(tracer, f"studies/{study.slug}/next").status_code == 204
    assert post(tracer, f"frames/{frame.pk}/open").status_code == 404


def test_returned_work_comes_first_with_its_comment_then_the_queue_by_rank(post, study, tracer, reviewer):
    late, early, returned = (factories.frame(study) for _ in range(3))
    queue.assign(study, [Assignment(frame=late, rank=2), Assignment(frame=early, rank=1)])
    head = factories.submitted(returned, tracer).head
    send_back(revision=head, reviewer=reviewer, comment="Too wide", pin={"x": 3, "y": 4})

    tasks = []
    for _ in range(3):
        tasks.append(post(tracer, f"studies/{study.slug}/next", besides=[each["frame"]["id"] for each in tasks]).json())
    assert [task["frame"]["id"] for task in tasks] == [returned.pk, early.pk, late.pk]
    assert [(each["comment"], each["pin"]) for each in tasks[0]["comments"]] == [("Too wide", {"x": 3, "y": 4})]


def test_a_skipped_frame_goes_to_others_only(post, study, tracer):
    frame = factories.frame(study)
    task = post(tracer, f"studies/{study.slug}/next").json()
    assert post(tracer, f"tracings/{task['id']}/skip").status_code == 204
    assert post(tracer, f"studies/{study.slug}/next").status_code == 204
    assert post(factories.member(study), f"studies/{study.slug}/next").json()["frame"]["id"] == frame.pk


def test_releasing_gives_back_only_frames_that_were_not_drawn_on(study, tracer):
    looked_at, drawn_on = (queue.open_frame(frame=factories.frame(study), tracer=tracer) for _ in range(2))
    at_random = factories.frame(study)
    queued = queue.take_next(study=study, tracer=tracer, besides=[looked_at.frame_id, drawn_on.frame_id])
    revisions.save(tracing=drawn_on, author=tracer, base=None, content=revisions.Content())
    for tracing in (looked_at, drawn_on, queued):
        queue.release(tracing=tracing)

    assert dict(Assignment.objects.values_list("frame", "holder")) == {drawn_on.frame_id: tracer.pk, at_random.pk: None}
    assert Frame.objects.get(pk=looked_at.frame_id).status == Frame.Status.NEW
    assert queue.open_frame(frame=at_random, tracer=tracer).scorable


def test_withdrawing_leaves_frames_that_are_held_or_started(study, tracer):
    idle, held, started = frames = [factories.frame(study) for _ in range(3)]
    queue.assign(study, [Assignment(frame=frame) for frame in frames])
    draft = queue.open_frame(frame=started, tracer=tracer)
    revisions.save(tracing=draft, author=tracer, base=None, content=revisions.Content())
    Assignment.objects.update(held_until=timezone.now())
    queue.open_frame(frame=held, tracer=tracer)

    queue.withdraw(Assignment.objects.all())
    assert set(Assignment.objects.values_list("frame", flat=True)) == {held.pk, started.pk}
    assert Frame.objects.get(status=Frame.Status.NEW) == idle


def test_a_second_read_is_blind_and_goes_to_another_tracer(study, tracer, reviewer):
    study.double_read_percent = 100
    other, frame = factories.member(study), factories.frame(study)
    queue.assign(study, [Assignment(frame=frame, prefill=[factories.shape(frame, origin="model")])])
    assert factories.submitted(frame, tracer).prefill == []

    assert [queue.take_next(study=study, tracer=user) for user in (tracer, reviewer)] == [None, None]
    second = queue.take_next(study=study, tracer=other)
    assert (second.frame, second.blind, second.prefill, second.head) == (frame, True, [], None)


def test_a_submission_can_be_taken_back_until_it_is_reviewed(study, tracer):
    tracing = factories.submitted(factories.frame(study), tracer)
    finishing.take_back(tracing=tracing)
    assert queue.take_next(study=study, tracer=tracer) == tracing
    with pytest.raises(Refusal, match="has been reviewed"):
        finishing.take_back(tracing=factories.approved(factories.frame(study)))


@pytest.fixture
def returned(study, tracer, reviewer):
    tracing = factories.submitted(factories.frame(study), tracer)
    send_back(revision=tracing.head, reviewer=reviewer, comment="Again")
    return tracing


def test_returned_work_that_is_offered_to_all_has_one_holder_at_a_time(study, tracer, reviewer, returned):
    other = factories.member(study)
    queue_for_tracing(study=study, reviewer=reviewer, frames=[returned.frame_id])
    assert queue.take_next(study=study, tracer=tracer) == returned
    assert queue.take_next(study=study, tracer=other) is None

    Assignment.objects.update(held_until=timezone.now())
    assert queue.take_next(study=study, tracer=other).frame == returned.frame
    assert (queue.take_next(study=study, tracer=tracer), queue.renew(tracing=returned, tracer=tracer)) == (None, False)
    factories.submitted(returned.frame, other)
    assert queue.take_next(study=study, tracer=tracer) is None


def test_work_that_was_returned_before_its_tracer_left_goes_to_another(study, tracer, admin, returned):
    change_role(membership=tracer.memberships.get(), role=None, by=admin)
    assert queue.take_next(study=study, tracer=factories.member(study)).prefill == returned.head.shape_data()


@pytest.mark.parametrize("is_blind", [False, True])
def test_after_a_late_submission_only_a_second_read_is_handed_out_again(study, tracer, is_blind):
    frame, other, third = factories.frame(study), factories.member(study), factories.member(study)
    study.double_read_percent = 0
    queue.assign(study, [Assignment(frame=frame, blind=is_blind)])
    late = queue.take_next(study=study, tracer=tracer)
    revision = revisions.save(tracing=late, author=tracer, base=None, content=revisions.Content(outcome="empty"))
    Assignment.objects.update(held_until=timezone.now())
    looked_at = queue.take_next(study=study, tracer=other)
    finishing.submit(tracing=late, revision=revision.pk)
    assert queue.take_next(study=study, tracer=third) is None

    queue.release(tracing=looked_at)
    assert (queue.take_next(study=study, tracer=third) is not None) == is_blind


def test_a_tab_that_is_still_open_takes_back_the_frame_that_another_tab_gave_up(study, tracer):
    tracing = queue.open_frame(frame=factories.frame(study), tracer=tracer)
    queue.release(tracing=tracing)
    assert queue.renew(tracing=tracing, tracer=tracer)
    assert queue.take_next(study=study, tracer=factories.member(study)) is None


def test_a_frame_that_was_drawn_on_and_skipped_can_leave_the_queue(study, tracer):
    tracing = queue.open_frame(frame=factories.frame(study), tracer=tracer)
    revisions.save(tracing=tracing, author=tracer, base=None, content=revisions.Content())
    finishing.skip(tracing=tracing)
    queue.withdraw(Assignment.objects.all())
    assert Frame.objects.get().status == Frame.Status.NEW


def test_whoever_saw_the_answer_in_practice_reads_neither_blind_nor_for_a_score(study, tracer, reviewer):
    first, other = first_read(study, tracer), factories.member(study)
    approve(revision=first.head, reviewer=reviewer)
    tried = practice.take_next(study=study, tracer=other)
    revision = revisions.save(tracing=tried, author=other, base=None, content=revisions.Content(outcome="empty"))
    finishing.submit(tracing=tried, revision=revision.pk)
    reopen(frame=first.frame, reviewer=reviewer)
    second = queue.take_next(study=study, tracer=other)
    assert (second.frame, second.blind, second.scorable) == (first.frame, False, False)


@pytest.mark.parametrize("is_imported", [False, True])
def test_the_database_allows_one_tracing_of_a_frame_from_each_source(study, tracer, is_imported):
    row = {"study": study, "frame": factories.frame(study), "tracer": None if is_imported else tracer}
    Tracing.objects.create(**row)
    with pytest.raises(IntegrityError):
        Tracing.objects.create(**row)


def test_tracers_who_ask_at_once_get_different_frames(committed):
    study = factories.study(double_read_percent=0)
    frames = [factories.frame(study) for _ in range(6)]
    queue.assign(study, [Assignment(frame=frame) for frame in frames[:3]])

    def take(tracer):
        try:
            return queue.take_next(study=study, tracer=tracer).frame_id
        finally:
            connection.close()

    tracers = [factories.member(study, Role.TRACER) for _ in frames]
    with ThreadPoolExecutor(len(tracers)) as pool:
        assert sorted(pool.map(take, tracers)) == [frame.pk for frame in frames]
