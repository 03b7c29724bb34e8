from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.utils import timezone

from annotate.cases.models import Frame
from annotate.review.services.decisions import send_back
from annotate.studies.models import Role
from annotate.tracing.models import Assignment
from annotate.tracing.services import finishing, queue, revisions
from mlcore.errors import Refusal
from tests import factories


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
