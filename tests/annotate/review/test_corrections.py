from uuid import uuid4

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from annotate.cases.models import Frame
from annotate.review.services import decisions, differences
from annotate.studies.models import Label
from annotate.tracing.models import Revision, Shape, Tracing
from annotate.tracing.services import finishing, queue, revisions
from annotate.tracing.services.imported import add_imported
from mlcore import masks
from tests import factories
from tests.reviewing import fresh, waiting


def correct(post, tracing, box=(10, 5, 40, 20), shape=None, **body):
    shapes = [factories.shape(tracing.frame, box, **shape or {})]
    return post(
        f"/api/tracings/{tracing.pk}/correction/revisions/", **{"base": tracing.head_id, "shapes": shapes} | body
    )


def test_a_correction_is_the_reviewers_revision_and_the_tracer_keeps_theirs(study, tracer, reviewer, post, client):
    tracing = waiting(study, tracer)
    original, address = tracing.head.shape_data(), f"/api/tracings/{tracing.pk}/correction/"
    assert post(address).json()["revision"]["id"] == str(tracing.head_id)
    draft = correct(post, tracing, (0, 0, 9, 9)).json()["id"]
    assert fresh(tracing).head_id == tracing.head_id
    assert post(address).json()["revision"]["id"] == draft
    last = correct(post, tracing, base=draft, active_ms=5000).json()["id"]

    assert post(f"{address}approve/", revision=draft).status_code == 400
    assert [post(f"{address}approve/", revision=last).status_code for _ in range(2)] == [204, 204]

    truth = Tracing.objects.ground_truth().get(study=study)
    assert (str(truth.head_id), truth.head.author, truth.head.reviews.count(), truth.active_ms) == (
        last,
        reviewer,
        1,
        0,
    )
    assert fresh(tracing.head).shape_data() == original
    client.force_login(tracer)
    steps = client.get(f"/api/frames/{tracing.frame_id}/history/").json()["results"]
    assert [step["author"] for step in steps] == [reviewer.username, tracer.username]
    (change,) = client.get(f"/api/revisions/{last}/").json()["differences"]
    assert (change["before"], change["added"], change["removed"], change["dice"]) == (300, 150, 0, 0.8)


def test_a_stale_correction_is_refused_and_both_versions_survive(study, tracer, post):
    tracing = waiting(study, tracer)
    same = str(uuid4())
    assert [correct(post, tracing, id=same).status_code for _ in range(2)] == [201, 201]
    clash = correct(post, tracing, (0, 0, 4, 4))
    assert (clash.status_code, clash.json()["current"]["id"]) == (409, same)
    assert list(tracing.revisions.values_list("refused", flat=True)) == [False, False, True]


def test_a_correction_of_work_that_its_tracer_has_since_changed_is_not_approved(study, tracer, post):
    tracing = waiting(study, tracer)
    draft = correct(post, tracing).json()["id"]
    finishing.take_back(tracing=tracing)
    factories.submitted(tracing.frame, tracer, [factories.shape(tracing.frame, (1, 1, 3, 3))])
    assert post(f"/api/tracings/{tracing.pk}/correction/approve/", revision=draft).status_code == 400
    assert post(f"/api/revisions/{draft}/approve/").status_code == 400


@pytest.mark.parametrize(
    ("was", "origin", "is_scorable"), [(True, "hand", True), (True, "propagation", False), (False, "hand", False)]
)
def test_a_correction_scores_models_only_if_nothing_anchored_it(study, tracer, post, was, origin, is_scorable):
    tracing = waiting(study, tracer)
    Tracing.objects.filter(pk=tracing.pk).update(scorable=was)
    correct(post, tracing, shape={"origin": origin}, submit=True)
    assert (fresh(tracing).state, fresh(tracing).scorable) == ("approved", is_scorable)


def test_correcting_a_stone_only_import_leaves_other_labels_unknown(study, post):
    frame, labels = factories.frame(study), dict(study.labels.values_list("name", "pk"))
    content = revisions.Content([factories.shape(frame)], complete_labels=[labels["stone"]])
    tracing = add_imported(frame=frame, content=content)
    shapes = [factories.shape(frame), factories.shape(frame, (0, 0, 3, 3), label="plug", number=2)]
    correct(post, tracing, shapes=shapes, submit=True)
    assert fresh(tracing).head.complete_labels == [labels["stone"], labels["plug"]]


def test_an_empty_correction_must_say_nothing_here(study, tracer, post):
    tracing = waiting(study, tracer)
    assert "nothing here" in correct(post, tracing, shapes=[], submit=True).json()["detail"]
    assert correct(post, tracing, shapes=[], outcome="empty", submit=True).status_code == 201
    assert fresh(tracing).head.outcome == "empty"


def test_a_tracer_restores_a_refused_save_and_loses_nothing(study, tracer, client):
    frame = factories.frame(study)
    tracing = queue.open_frame(frame=frame, tracer=tracer)
    Tracing.objects.filter(pk=tracing.pk).update(scorable=True)
    kept, refused = (
        revisions.save(tracing=tracing, author=tracer, base=None, content=revisions.Content([shape]))
        for shape in (factories.shape(frame), factories.shape(frame, (0, 0, 5, 5), origin="model"))
    )
    client.force_login(tracer)
    assert "Conflict" in client.get(f"/studies/{study.slug}/frames/{frame.pk}/").text
    address = f"/api/revisions/{refused.pk}/restore/"
    assert [client.post(address, {"base": kept.pk}).status_code for _ in range(2)] == [201, 400]
    assert fresh(tracing).head.shape_data() == refused.shape_data()
    assert (tracing.revisions.count(), fresh(tracing).scorable) == (3, False)


def test_a_reviewer_restores_the_tracers_version_after_reopening(study, tracer, reviewer, post, client):
    tracing = waiting(study, tracer)
    corrected = correct(post, tracing, submit=True).json()["id"]
    decisions.reopen(frame=tracing.frame, reviewer=reviewer)
    restored = post(f"/api/revisions/{tracing.head_id}/restore/", base=corrected).json()
    assert restored["shapes"] == tracing.head.shape_data()
    assert (fresh(tracing).state, fresh(tracing).head.author) == ("submitted", reviewer)
    client.force_login(tracer)
    assert client.post(f"/api/revisions/{tracing.head_id}/restore/", {"base": restored["id"]}).status_code == 400


@given(arrays(bool, (4, 5, 7)))
def test_differences_are_those_of_the_pixels(layers):
    frame, labels = Frame(height=5, width=7), [Label(pk=index, index=index) for index in (1, 2)]
    before, after = Revision(), Revision()
    for revision, pair in ((before, layers[:2]), (after, layers[2:])):
        shapes = Shape.objects.none()
        shapes._result_cache = [
            Shape(label=label, mask=masks.encode(each)) for label, each in zip(labels, pair, strict=True)
        ]
        revision._prefetched_objects_cache = {"shapes": shapes}
    gained, lost = layers[2:] & ~layers[:2], layers[:2] & ~layers[2:]
    found = differences.by_label(frame, before, after)
    assert [(each.added, each.removed) for each in found] == list(
        zip(gained.sum((1, 2)), lost.sum((1, 2)), strict=True)
    )
    drawn = [masks.decode(counts, 5, 7) for counts in differences.changed_pixels(frame, before, after)]
    np.testing.assert_array_equal(drawn, [gained.any(0), lost.any(0)])


def test_a_revision_is_compared_with_the_last_that_differs_or_was_returned(study, tracer, reviewer, client):
    frame = factories.frame(study)
    tracing = queue.open_frame(frame=frame, tracer=tracer)

    def draw(*rights):
        contents = [revisions.Content([factories.shape(frame, (10, 5, right, 20))]) for right in rights]
        return [revisions.save(tracing=tracing, author=tracer, base=tracing.head_id, content=each) for each in contents]

    def against(revision):
        return client.get(f"/api/revisions/{revision.pk}/").json()["against"]

    client.force_login(reviewer)
    first, _, handed_in = draw(20, 30, 30)
    assert (against(first), against(handed_in)) == (None, str(first.pk))
    finishing.submit(tracing=tracing, revision=handed_in.pk)
    decisions.send_back(revision=handed_in, reviewer=reviewer, comment="Wider")
    wider, widest, mended = draw(40, 50, 50)
    assert (against(widest), against(mended)) == (str(wider.pk), str(handed_in.pk))
