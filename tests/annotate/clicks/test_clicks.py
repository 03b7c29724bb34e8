import cv2
import numpy as np
import pytest

from annotate.jobs.models import Job
from annotate.sam import services
from mlcore import masks, synthetic, weights
from mlcore.errors import Refusal
from mlcore.sam.simulation import iou
from tests import factories


@pytest.fixture
def post(client, tracer):
    client.force_login(tracer)
    return lambda frame, **body: client.post(f"/api/frames/{frame.pk}/clicks/", body, "application/json")


def best(response, frame):
    assert response.status_code == 200, response.json()
    return masks.decode(response.json()["masks"][0], frame.height, frame.width)


def is_the_plaque(found, truth):
    """At this size, one row of pixels is a tenth of the IoU."""
    return iou(found, truth) > 0.6 and not found[cv2.dilate(truth.view(np.uint8), None) == 0].any()


def test_a_frame_is_embedded_on_demand_and_then_clicked(study, post, run_jobs, django_assert_num_queries):
    scene = synthetic.scene(2, "uric acid", 270, 480)
    frame, point = factories.frame(study, scene.picture), [*np.argwhere(scene.mask()).mean(axis=0)[::-1], 1]
    assert [post(frame, points=[point]).status_code for _ in range(3)] == [202] * 3
    assert study.jobs.count() == 1
    following = factories.frame(study)
    run_jobs()
    assert post(following).status_code == 200
    assert post(frame).json() == {"masks": [], "region": frame.crop}
    # The session, the user and the frame.
    with django_assert_num_queries(3):
        response = post(frame, points=[point])
    assert iou(best(response, frame), scene.mask()) > 0.9
    first, *others = post(frame, points=[point], most=3).json()["masks"]
    assert others and response.json()["masks"] == [first]


def test_a_frame_embedded_ahead_needs_no_worker(study, post, run_jobs):
    frame = factories.frame(study)
    services.embed_ahead(study)
    run_jobs()
    assert best(post(frame, points=[[20.5, 9.5, 1]]), frame)[9, 20]


@pytest.mark.parametrize("view", [(480, 270), (240, 135)])
def test_a_plaque_ten_pixels_wide_in_1080p_can_be_clicked_when_zoomed(study, post, run_jobs, view):
    plaque = cv2.ellipse(np.zeros((1080, 1920), np.uint8), ((1130, 420), (10, 8), 20), 1, -1).astype(bool)
    cover = cv2.GaussianBlur(plaque.astype(np.float32), (3, 3), 0.7)[..., None]
    picture = synthetic.scene(3, "empty", 1920, 1080).picture * (1 - cover) + cover * (235, 225, 205)
    frame = factories.frame(study, picture.astype(np.uint8))
    region = [1050, 380, 1050 + view[0], 380 + view[1]]
    assert post(frame, region=region).status_code == 202
    run_jobs()
    assert is_the_plaque(best(post(frame, points=[[1130, 420, 1]], region=region), frame), plaque)

    elsewhere = np.zeros_like(plaque)
    elsewhere[800:900, 600:700] = True
    both = best(post(frame, points=[[1130, 420, 1]], region=region, mask=masks.encode(elsewhere)), frame)
    assert both[elsewhere].all()
    assert is_the_plaque(both & ~elsewhere, plaque)


def test_missing_weights_reach_the_tracer(study, post, run_jobs, monkeypatch):
    def missing(name):
        raise Refusal("Set LITHOTRACE_WEIGHTS.")

    monkeypatch.setattr(weights, "folder", missing)
    study.encoder = "sam2.1-large-1024"
    study.save()
    frame = factories.frame(study)
    post(frame)
    run_jobs(may_fail=True)
    response = post(frame)
    assert (response.status_code, response.json()["detail"]) == (400, "Set LITHOTRACE_WEIGHTS.")


@pytest.mark.parametrize(
    "body",
    [
        {"points": [[1, 2]]},
        {"points": [[1, 2, 3]]},
        {"points": [["1", 2, 1]]},
        {"points": [[1e300, 2, 1]]},
        {"points": [[1, 2, 1]] * 65},
        {"box": [5, 5, 5, 9]},
        {"region": "all"},
        {"mask": masks.encode(np.ones((5, 5), bool))},
        {"most": 0},
    ],
)
def test_a_malformed_prompt_is_refused(study, post, body):
    assert post(factories.frame(study), **body).status_code == 400
    assert not Job.objects.filter(study=study).exists()


@pytest.mark.parametrize("path", ["clicks", "propagations", "suggestions"])
def test_only_members_reach_only_released_frames(study, tracer, client, path):
    def status(frame):
        return client.generic("GET" if path == "suggestions" else "POST", f"/api/frames/{frame.pk}/{path}/").status_code

    frame = factories.frame(study)
    assert status(frame) == 401
    client.force_login(tracer)
    assert status(frame) in (200, 202, 400)
    assert status(factories.frame(study, confirmed=False)) == 404
    assert status(factories.frame(factories.study())) == 404
