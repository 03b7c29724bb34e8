import pytest

from annotate.cases.models import Frame
from annotate.tracing.models import Tracing
from tests import factories


def test_practice_is_scored_on_known_labels_and_changes_no_ground_truth(client, post, study, tracer):
    frame = factories.frame(study)
    truth = factories.approved(frame, [factories.shape(frame, (0, 0, 20, 10))], [study.labels.get(name="stone").pk])
    factories.frame(study)
    client.force_login(tracer)

    task = post(tracer, f"studies/{study.slug}/practice").json()
    assert (task["frame"]["id"], task["revision"], task["prefill"]) == (frame.pk, None, [])
    assert post(tracer, f"studies/{study.slug}/practice").json()["id"] == task["id"]
    assert client.get(f"/api/tracings/{task['id']}/score/").status_code == 400

    shapes = [factories.shape(frame, (0, 0, 10, 10)), factories.shape(frame, label="plaque", number=2)]
    post(tracer, f"tracings/{task['id']}/revisions", base=None, shapes=shapes, submit=True)
    score = client.get(f"/api/tracings/{task['id']}/score/").json()
    assert (score["labels"], score["approved"]) == ({"stone": pytest.approx(2 / 3)}, truth.head.shape_data())
    assert Tracing.objects.get(practice=True).practice_score == pytest.approx(2 / 3)
    assert (Tracing.objects.ground_truth().get(), Frame.objects.get(pk=frame.pk).status) == (truth, "approved")
    assert post(tracer, f"studies/{study.slug}/practice").status_code == 204


@pytest.mark.parametrize(("outcome", "expected"), [("empty", 1), ("unusable", 0)])
def test_an_empty_frame_scores_only_if_it_is_called_empty(post, study, tracer, outcome, expected):
    factories.approved(factories.frame(study), [])
    task = post(tracer, f"studies/{study.slug}/practice").json()
    verdict = {"outcome": outcome, "unusable_reason": "Blurred" if outcome == "unusable" else ""}
    post(tracer, f"tracings/{task['id']}/revisions", base=None, shapes=[], submit=True, **verdict)
    assert Tracing.objects.get(practice=True).practice_score == expected
