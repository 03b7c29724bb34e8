import re
from datetime import timedelta

import pytest
from django.utils.html import strip_tags

from annotate.accounts import audit
from annotate.accounts.models import BACKED_UP, User
from annotate.cases.models import Batch
from annotate.imports.models import Import
from annotate.jobs.models import Job
from annotate.labs.services import record_patient_result
from annotate.learning.models import Snapshot
from annotate.reports import views
from annotate.review.services import corrections, decisions
from annotate.studies.models import Role, Study
from annotate.tracing.models import Tracing
from annotate.tracing.services import finishing, practice, queue, revisions
from annotate.web import paging
from tests import factories
from tests.reviewing import double_read, first_read, fresh, waiting


@pytest.fixture
def steps(study, client):
    def of(user):
        client.force_login(user)
        return [step.title for step in client.get(f"/studies/{study.slug}/").context["steps"]]

    return of


@pytest.fixture
def act(study, reviewer, client):
    client.force_login(reviewer)

    def run(action, *frames, **more):
        body = {"action": action, "frames": [frame.pk for frame in frames], **more}
        return client.post(f"/api/studies/{study.slug}/frames/actions/", body, content_type="application/json").json()

    return run


def test_home_lists_only_your_studies_and_offers_a_new_one_to_superusers(study, tracer, client):
    elsewhere = factories.study()
    client.force_login(tracer)
    page = client.get("/").text
    assert (study.name in page, elsewhere.name in page, "New study" in page) == (True, False, False)
    client.force_login(User.objects.create(username="superuser", is_superuser=True))
    assert "New study" in client.get("/").text
    client.force_login(User.objects.create(username="outsider"))
    assert "not in a study yet" in client.get("/").text


def test_next_steps_follow_the_study_for_each_role(study, admin, steps):
    assert steps(admin) == ["Import recordings", "Invite tracers and a reviewer"]
    tracer, reviewer = factories.member(study), factories.member(study, Role.REVIEWER)
    frame = factories.frame(study, confirmed=False)
    assert (steps(admin), steps(tracer)) == (["Confirm the blanking of 1 recording"], [])
    study.recordings.update(confirmed_at=study.created_at)
    assert steps(tracer) == ["Trace the next frame"]

    tracing = factories.submitted(frame, tracer)
    assert steps(reviewer) == ["Review 1 frame", "Enter lab results"]
    record_patient_result(patient=frame.patient, user=None, text="cystine")
    decisions.send_back(revision=tracing.head, reviewer=reviewer, comment="Again")
    assert (steps(tracer), steps(reviewer)) == (["Mend 1 returned frame"], [])
    decisions.approve(revision=factories.submitted(frame, tracer).head, reviewer=reviewer)
    assert steps(admin) == ["Train the first model"]
    Snapshot.objects.create(study=study)
    assert steps(admin) == []
    factories.approved(factories.frame(study))
    factories.frame(study)
    assert steps(admin) == ["Retrain the models", "Trace the next frame"]
    assert steps(factories.member(study)) == ["Practise", "Trace the next frame"]


def test_an_interrupted_upload_is_the_admins_next_step(study, admin, steps):
    Import.objects.create(batch=Batch.objects.create(study=study), title="stones")
    assert steps(admin) == ["Finish an upload", "Invite tracers and a reviewer"]


def test_the_installations_admin_is_reminded_after_a_week_with_no_backup(study, admin, steps):
    owner = User.objects.create(username="owner", is_superuser=True)
    factories.frame(study)
    assert "Make a backup" not in steps(owner)
    Study.objects.update(created_at=study.created_at - timedelta(days=8))
    assert ["Make a backup" in steps(user) for user in (owner, admin)] == [True, False]
    audit.record(BACKED_UP, study, by=None, study_id=study.pk)
    assert "Make a backup" not in steps(owner)


def test_a_tracer_is_sent_to_a_second_read_and_not_to_what_they_skipped(study, tracer, steps):
    other = factories.member(study)
    first_read(study, tracer)
    assert (steps(tracer), steps(other)) == ([], ["Trace the next frame"])
    finishing.skip(tracing=queue.open_frame(frame=factories.frame(study), tracer=tracer))
    assert steps(tracer) == []


def test_reviewers_are_told_of_a_frame_once_every_tracer_has_skipped_it(study, tracer, reviewer, steps, client):
    other, frame, address = factories.member(study), factories.frame(study), f"/studies/{study.slug}/frames/"
    told = "Decide on 1 frame that every tracer skipped"
    factories.frame(study)
    for user, expected in ((reviewer, False), (tracer, False), (other, True)):
        finishing.skip(tracing=queue.open_frame(frame=frame, tracer=user))
        assert (told in steps(reviewer)) == expected
    assert client.get(address, {"status": "skipped"}).context["frames"] == [frame]
    decisions.mark_unusable(frame=frame, reviewer=reviewer, reason="Dark")
    assert told not in steps(reviewer)
    client.force_login(tracer)
    assert client.get(address, {"status": "skipped"}).status_code == 400


def test_a_long_list_says_when_it_stopped_counting(study, reviewer, client, monkeypatch):
    monkeypatch.setattr(paging, "COUNTED_AHEAD", 3)
    monkeypatch.setattr(views, "FRAMES_ON_A_PAGE", 2)
    frames = [factories.frame(study) for _ in range(7)]
    client.force_login(reviewer)

    def shown(**query):
        answer = client.get(f"/studies/{study.slug}/frames/", query)
        return (
            re.search(r"\d+ to \d+ of .*", strip_tags(answer.text))[0],
            answer.context["frames"],
            "Next<" in answer.text,
        )

    assert shown() == ("1 to 2 of 7", frames[:2], True)
    assert shown(split="train", page="x") == ("1 to 2 of more than 3", frames[:2], True)
    assert shown(split="train", page=2) == ("3 to 4 of more than 6", frames[2:4], True)
    assert shown(split="train", page=99) == ("7 to 7 of 7", frames[6:], False)
    assert shown(split="train", count="all") == ("1 to 2 of 7", frames[:2], True)


def test_the_overview_shows_jobs_and_scores_to_those_who_may_see_them(study, admin, tracer, client):
    factories.frame(study)
    Job.objects.create(study=study, title="Embedding", queue="media", done=3, total=7)
    dice = {"value": 0.961, "low": 0.95, "high": 0.97, "patients": 9, "count": 40}
    scores = {"validation": {}, "test": {"stone": {"dice": dice, "baseline_dice": {"value": 0.5}}}}
    blank = {"settings": {}, "versions": {}, "seed": 0, "seconds": 0, "snapshot": Snapshot.objects.create(study=study)}
    study.models.create(task="segmentation", recipe="fast", number=1, live=True, scores=scores, **blank)
    shown = ["(3 of 7)", "0.961</strong> (0.950 to 0.970) on 9 test patients", "Baseline 0.500"]
    for user, expected in ((admin, shown), (tracer, [])):
        client.force_login(user)
        page = client.get(f"/studies/{study.slug}/").text
        assert [text for text in shown if text in page] == expected


def test_statistics(study, tracer, reviewer, client):
    plain, corrected, returned = (waiting(study, tracer) for _ in range(3))
    for tracing, seconds in ((plain, 10), (corrected, 20), (returned, 90)):
        Tracing.objects.filter(pk=tracing.pk).update(active_ms=seconds * 1000, clicks=seconds // 10)
    decisions.approve(revision=plain.head, reviewer=reviewer)
    study.labels.update(within=None)
    plugs = [factories.shape(corrected.frame, label="plug", number=number) for number in (1, 2)]
    mended = corrections.save(
        tracing=corrected, reviewer=reviewer, base=corrected.head_id, content=revisions.Content(plugs)
    )
    corrections.approve(tracing=corrected, reviewer=reviewer, revision=mended.pk)
    decisions.send_back(revision=returned.head, reviewer=reviewer, comment="Again")
    record_patient_result(patient=plain.frame.patient, user=reviewer, text="cystine")
    learner = factories.member(study)
    attempt = practice.take_next(study=study, tracer=learner)
    nothing = revisions.save(tracing=attempt, author=learner, base=None, content=revisions.Content(outcome="empty"))
    finishing.submit(tracing=attempt, revision=nothing.pk)

    client.force_login(reviewer)
    found = client.get(f"/api/studies/{study.slug}/statistics/").json()

    assert {status: count for status, count in found["frames"].items() if count} == {"approved": 2, "returned": 1}
    assert [(row["frames"], row["shapes"]) for row in found["labels"]] == [(1, 1), (0, 0), (0, 0), (1, 2)]
    assert found["compositions"] == [{"name": "cystine", "specimens": 1}]
    effort = {"frames": 3, "median_seconds": 20, "median_clicks": 2}
    assert found["effort"] == effort
    assert [week["frames"] for week in found["weeks"]] == [0] * 7 + [3]
    assert found["tracers"] == [effort | {"name": tracer.username, "approved": 2, "corrected": 1, "returned": 1}]
    assert found["practice"] == [{"name": learner.username, "mean_dice": 0, "frames": 1}]
    assert "Practice scores" in client.get(f"/studies/{study.slug}/dashboard/").text


def test_the_browsers_filters_tell_a_tracer_only_of_their_own_work(study, tracer, reviewer, client):
    own = waiting(study, tracer).frame_id
    answer = factories.approved(factories.frame(study, patient="p2", split="test")).frame
    new = factories.frame(study).pk

    def found(**query):
        return [row["id"] for row in client.get(f"/api/studies/{study.slug}/frames/", query).json()["results"]]

    client.force_login(reviewer)
    assert (found(), found(status="new"), found(label="stone")) == ([own, answer.pk, new], [new], [own, answer.pk])
    assert found(patient="P2") == found(split="test") == found(recording=answer.recording_id) == [answer.pk]
    client.force_login(tracer)
    assert found(label="stone") == found(outcome="traced") == [own]
    for query in ({"tracer": "(imported)"}, {"recording": "x"}, {"patient": "\0"}):
        assert client.get(f"/studies/{study.slug}/frames/", query).status_code == 400


def test_bulk_actions_do_what_they_can_and_say_what_they_left(study, tracer, act):
    first, second = factories.frame(study), factories.frame(study)
    approved, foreign = factories.approved(factories.frame(study)).frame, factories.frame(factories.study())
    queued = act("queue", first, second, approved, foreign)
    assert (queued["done"], set(queued["refused"])) == (2, {str(approved.pk), str(foreign.pk)})
    assert queue.take_next(study=study, tracer=tracer).frame == first
    assert list(act("unqueue", first, second)["refused"]) == [str(first.pk)]
    assert "Say why" in act("unusable", second)["detail"]
    assert act("unusable", second, approved, reason="Dark")["done"] == 1
    assert [fresh(each).status for each in (first, second, approved)] == ["queued", "unusable", "approved"]
    assert act("reopen", first, second, approved)["done"] == 2
    assert [fresh(each).status for each in (second, approved, foreign)] == ["new", "submitted", "new"]


def test_queueing_a_returned_frame_offers_it_to_others(study, tracer, reviewer, act):
    tracing, other = waiting(study, tracer), factories.member(study)
    decisions.send_back(revision=tracing.head, reviewer=reviewer, comment="Again")
    assert queue.take_next(study=study, tracer=other) is None
    act("queue", tracing.frame)
    assert queue.take_next(study=study, tracer=other).frame == tracing.frame


def test_the_browser_approves_only_what_it_showed(study, tracer, reviewer, client):
    single, (double, _) = waiting(study, tracer), double_read(study, tracer, factories.member(study))
    client.force_login(reviewer)
    address = f"/studies/{study.slug}/frames/"
    page = client.get(address).text
    assert f'name="seen-{single.frame_id}" value="{single.head_id}"' in page
    assert f"seen-{double.frame_id}" not in page
    chosen = {"frames": [single.frame_id, double.frame_id], f"seen-{single.frame_id}": single.head_id}
    page = client.post(address, {"action": "approve", **chosen}, follow=True).text
    assert "1 frame approved" in page
    assert "1 frame left as before" in page
    assert (fresh(single).state, fresh(double).state) == ("approved", "submitted")
