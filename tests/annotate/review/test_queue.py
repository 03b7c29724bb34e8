from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from annotate.learning.models import Disagreement, ModelVersion, Prediction, Snapshot
from annotate.review.models import QueueEntry
from annotate.review.services import agreement, decisions, queue
from annotate.studies.models import Role
from annotate.tracing.models import Assignment
from annotate.tracing.services import finishing, revisions
from annotate.tracing.services.imported import add_imported
from annotate.tracing.services.queue import assign
from tests import factories
from tests.reviewing import double_read, first_read, waiting


@pytest.fixture
def listed(study, reviewer, client):
    client.force_login(reviewer)
    return lambda **query: client.get(f"/api/studies/{study.slug}/review/", query).json()


def frames(answer):
    return [entry["frame"]["id"] for entry in answer["results"]]


def test_the_likeliest_errors_come_first_and_say_why(study, tracer, other, listed):
    unchecked, close, far = (waiting(study, tracer) for _ in range(3))
    disputed, _ = double_read(study, tracer, other)
    blank = {"settings": {}, "versions": {}, "scores": {}, "seed": 0, "seconds": 0}
    model = ModelVersion.objects.create(study=study, number=1, snapshot=Snapshot.objects.create(study=study), **blank)
    for tracing, value in ((close, 0.02), (far, 0.9)):
        Disagreement.objects.create(revision=tracing.head, model=model, value=value, label=study.labels.first())
    queue.reorder(frame_ids=[close.frame_id, far.frame_id])

    assert [(entry["frame"]["id"], entry["reason"]) for entry in listed()["results"]] == [
        (far.frame_id, "The model differs most on stone (Dice 0.10)."),
        (disputed.frame_id, "The tracers differ most on stone (Dice 0.50)."),
        (unchecked.frame_id, "No model or second tracer has checked it."),
        (close.frame_id, "The model differs most on stone (Dice 0.98)."),
    ]


def test_the_cursor_misses_nothing_while_the_queue_shrinks(study, tracer, reviewer, listed, client):
    tracings = [waiting(study, tracer) for _ in range(4)]
    first = listed(limit=2)
    for tracing in tracings[:2]:
        decisions.approve(revision=tracing.head, reviewer=reviewer)
    assert frames(first) + frames(client.get(first["next"]).json()) == [each.frame_id for each in tracings]


def test_two_reviewers_get_different_frames_until_none_is_left(study, tracer, reviewer, client):
    waiting_frames = [waiting(study, tracer).frame_id for _ in range(8)]
    second, third = (factories.member(study, Role.REVIEWER) for _ in range(2))

    def page_of(user):
        client.force_login(user)
        return [entry.pk for entry in client.get(f"/studies/{study.slug}/review/").context["entries"]]

    head, rest = waiting_frames[:6], waiting_frames[6:]
    assert [page_of(user) for user in (reviewer, second, reviewer, third)] == [head, rest, head, head]
    QueueEntry.objects.update(dealt_until=timezone.now() - timedelta(hours=1))
    assert page_of(second) == head


def test_taking_one_of_two_reads_back_leaves_nothing_to_settle(study, tracer, other, listed):
    first, _ = double_read(study, tracer, other)
    finishing.take_back(tracing=first)
    assert (frames(listed(reads="two")), frames(listed(reads="one"))) == ([], [first.frame_id])


def test_filters(study, tracer, other, listed):
    stone = waiting(study, tracer).frame_id
    plug = waiting(study, other, label="plug", patient="P2", split="test").frame_id
    empty = add_imported(frame=factories.frame(study), content=revisions.Content(outcome="empty")).frame_id
    double = double_read(study, tracer, other)[0].frame_id
    finishing.take_back(tracing=waiting(study, tracer))

    assert frames(listed()) == [double, stone, plug, empty]
    assert frames(listed(tracer=tracer.username)) == [double, stone]
    assert frames(listed(tracer="(imported)")) == frames(listed(outcome="empty")) == [empty]
    assert frames(listed(label="plug")) == frames(listed(patient="p2")) == frames(listed(split="test")) == [plug]
    assert frames(listed(tracer=tracer.username, label="plug")) == []
    assert frames(listed(reads="two")) == [double]
    assert "label" in listed(label="no such")["detail"]


def test_a_first_read_waits_for_the_second_but_never_for_good(study, tracer, listed, client):
    first = first_read(study, tracer)
    assert (frames(listed()), frames(listed(reads="waiting"))) == ([], [first.frame_id])
    assert "1 more awaits a second read" in client.get(f"/studies/{study.slug}/review/").text
    entry = QueueEntry.objects.filter(frame=first.frame)
    assert entry.get().held_back_until == first.submitted_at + timedelta(days=3)
    entry.update(held_back_until=timezone.now() - timedelta(hours=1))
    assert frames(listed()) == [first.frame_id]


def test_agreement_by_label_tracer_and_month(study, tracer, other, reviewer, client):
    third = factories.member(study)
    double_read(study, tracer, other)
    double_read(study, tracer, third, box=(10, 5, 30, 20))
    client.force_login(reviewer)
    found = client.get(f"/api/studies/{study.slug}/review/agreement/").json()
    assert found["labels"] == [{"name": "stone", "mean_dice": 0.75, "frames": 2}]
    assert found["months"] == [{"name": f"{timezone.localdate():%Y-%m}", "mean_dice": 0.75, "frames": 2}]
    by_tracer = {row["name"]: row["mean_dice"] for row in found["tracers"]}
    assert by_tracer == {tracer.username: 0.75, other.username: 0.5, third.username: 1.0}
    assert "0.75" in client.get(f"/studies/{study.slug}/review/agreement/").text


def test_agreement_is_of_the_reads_before_a_reviewer_advised(study, tracer, other, reviewer, client):
    first = first_read(study, tracer, box=(20, 5, 40, 20))
    decisions.send_back(revision=first.head, reviewer=reviewer, comment="Further left")
    factories.submitted(first.frame, tracer)
    factories.submitted(first.frame, other)
    client.force_login(reviewer)
    assert client.get(f"/api/studies/{study.slug}/review/agreement/").json()["labels"][0]["mean_dice"] == 0.5


def test_agreement_is_of_what_was_submitted_and_not_of_a_half_done_edit(study, tracer, other):
    first = first_read(study, tracer)
    finishing.take_back(tracing=first)
    revisions.save(tracing=first, author=tracer, base=first.head_id, content=revisions.Content([]))
    factories.submitted(first.frame, other)
    assert agreement.summary(study)["labels"][0]["mean_dice"] == 1


def test_agreement_is_not_of_a_discard_that_was_undone(study, reviewer, other):
    frame = factories.frame(study)
    decisions.mark_unusable(frame=frame, reviewer=reviewer, reason="Dark")
    decisions.reopen(frame=frame, reviewer=reviewer)
    assign(study, [Assignment(frame=frame, blind=True)])
    factories.submitted(frame, reviewer)
    factories.submitted(frame, other)
    assert agreement.summary(study)["months"][0]["mean_dice"] == 1


def test_a_model_that_agrees_with_its_own_prefill_is_no_check(study, tracer, listed):
    unchecked, (kept, changed) = waiting(study, tracer), (factories.frame(study) for _ in range(2))
    blank = {"settings": {}, "versions": {}, "scores": {}, "seed": 0, "seconds": 0}
    model = ModelVersion.objects.create(study=study, number=1, snapshot=Snapshot.objects.create(study=study), **blank)
    for frame, box in ((changed, (10, 5, 31, 20)), (kept, (10, 5, 30, 20))):
        offered = factories.shape(frame, (10, 5, 30, 20)) | {"origin": "model"}
        Prediction.objects.create(model=model, frame=frame, masks={}, uncertainty=0.6)
        assign(study, [Assignment(frame=frame, prefill=[offered])])
        head = factories.submitted(frame, tracer, [factories.shape(frame, box)]).head
        Disagreement.objects.create(revision=head, model=model, value=0)
    queue.reorder(frame_ids=[kept.pk, changed.pk])
    assert [(entry["frame"]["id"], entry["doubt"], entry["reason"]) for entry in listed()["results"]] == [
        (kept.pk, 0.6, "The tracer accepted the pre-fill unchanged."),
        (unchecked.frame_id, 0.1, "No model or second tracer has checked it."),
        (changed.pk, 0.1, "It began from a pre-fill, so the model's agreement is no check."),
    ]


def test_a_video_frames_card_links_to_its_moment(study, tracer, reviewer, client):
    still, filmed = (waiting(study, tracer).frame for _ in range(2))
    study.recordings.filter(pk=filmed.recording_id).update(moving=True)
    study.frames.filter(pk=filmed.pk).update(time_ms=61240)
    client.force_login(reviewer)
    page = client.get(reverse("review", args=[study.slug])).text
    assert f'href="{filmed.recording.get_absolute_url()}?at=61240" target="_blank"' in page
    assert (f"History of frame {still.pk}" in page, page.count("See it in the video")) == (True, 1)
