from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotate.cases.models import Specimen
from annotate.review.services.decisions import send_back
from annotate.tracing.models import Revision, Shape
from annotate.tracing.services import queue
from tests import factories


@pytest.fixture
def frame(study):
    return factories.frame(study)


@pytest.fixture
def tracing(frame, study, tracer):
    return queue.take_next(study=study, tracer=tracer)


@pytest.fixture
def save(post, tracer, tracing, frame):
    def send(**body):
        response = post(
            tracer, f"tracings/{tracing.pk}/revisions", **{"base": None, "shapes": [factories.shape(frame)], **body}
        )
        tracing.refresh_from_db()
        return response

    return send


def test_a_save_sent_twice_is_stored_and_counted_once(save, tracing):
    body = {"id": str(uuid4()), "active_ms": 1500, "clicks": 2}
    assert [save(**body).status_code for _ in range(2)] == [201, 201]
    assert (Revision.objects.count(), tracing.active_ms, tracing.clicks) == (1, 1500, 2)


def test_a_stale_save_is_refused_and_both_versions_survive(save, tracing, frame):
    first = save().json()["id"]
    other = factories.shape(frame, (0, 0, 4, 4))
    stale = save(shapes=[other], submit=True)
    assert (stale.status_code, str(tracing.head_id), tracing.state) == (409, first, "draft")
    assert (stale.json()["current"]["id"], stale.json()["yours"]["shapes"][0]["mask"]) == (first, other["mask"])
    assert Revision.objects.get(refused=True).shapes.get().area == 16


def test_a_late_repeat_does_not_submit_returned_work_again(save, tracing, reviewer):
    body = {"id": str(uuid4()), "submit": True}
    save(**body)
    assert tracing.state == "submitted"
    send_back(revision=tracing.head, reviewer=reviewer, comment="Again")
    assert (save(**body).status_code, tracing.state) == (201, "returned")
    assert (save(base=body["id"], submit=True).status_code, tracing.state) == (201, "submitted")


def test_submitting_names_the_latest_revision_and_closes_the_tracing(post, save, tracing, tracer):
    first = save().json()["id"]
    second = save(base=first).json()["id"]
    answers = [post(tracer, f"tracings/{tracing.pk}/submit", revision=each).status_code for each in (first, second)]
    assert answers == [400, 204]
    assert save(base=second).json()["state"] == "submitted"


def test_a_suggested_shape_keeps_the_tracing_out_of_scores_for_good(save, tracing, frame):
    assert tracing.scorable
    save(base=save(shapes=[factories.shape(frame, origin="propagation")]).json()["id"])
    assert not tracing.scorable


@pytest.mark.parametrize(
    ("change", "body", "cause"),
    [
        ({"mask": "123"}, {}, "64 x 48"),
        ({"label": 0}, {}, "not one of this study's"),
        ({}, {"outcome": "empty"}, "cannot have shapes"),
        ({}, {"outcome": "unusable"}, "Say why"),
        ({}, {"shapes": [], "submit": True}, "Nothing is traced"),
    ],
)
def test_bad_content_is_refused_with_its_cause_and_stores_nothing(save, frame, change, body, cause):
    response = save(**{"shapes": [factories.shape(frame) | change], **body})
    assert (response.status_code, cause in response.json()["detail"], Revision.objects.count()) == (400, True, 0)


def test_a_shape_cannot_name_another_patients_specimen(save, frame, study):
    foreign = Specimen.objects.create(procedure=factories.frame(study, patient="p2").recording.procedure)
    assert "not this patient's" in save(shapes=[factories.shape(frame, specimen=foreign.pk)]).json()["detail"]


def test_queries_and_rows_do_not_grow_with_unchanged_shapes(save, tracing, frame):
    save()
    counts = []
    for many in (2, 40):
        shapes = [factories.shape(frame, number=number + 1) for number in range(many)]
        with CaptureQueriesContext(connection) as queries:
            assert save(base=str(tracing.head_id), shapes=shapes).status_code == 201
        counts.append(len(queries))
    assert (counts[0], Shape.objects.count()) == (counts[1], 40)


def test_edits_are_saved_after_a_label_was_removed_or_hours_went_by(save, study, tracing):
    offered = list(study.labels.values_list("pk", flat=True))
    study.labels.get(name="plug").delete()
    assert save(complete_labels=offered, active_ms=2 * 3_600_000).status_code == 201
    assert tracing.head.complete_labels == offered[:3]


def test_a_body_over_the_limit_is_refused(save, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1000
    assert (save(padding="x" * 1000).status_code, Revision.objects.count()) == (400, 0)
