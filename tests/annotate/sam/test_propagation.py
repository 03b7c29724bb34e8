import pytest

from annotate.cases.services import add_frame
from annotate.jobs.services import cancel
from annotate.sam import propagation, services
from annotate.tracing.models import Revision
from benchmarks.samples import import_file
from mlcore import masks, synthetic
from mlcore.sam.simulation import iou
from tests import factories

CLIP = synthetic.Clip(4, "uric acid")


@pytest.fixture
def frames(study, tmp_path, client, tracer):
    client.force_login(tracer)
    recording = import_file(study, synthetic.write_video(tmp_path / "clip.mp4", CLIP, seconds=2.5))[0].recording
    kept = [add_frame(recording=recording, time_ms=time) for time in (0, 1000, 2000)]
    recording.frames.exclude(pk__in=[frame.pk for frame in kept]).delete()
    return kept


def truth(frame):
    return CLIP.at(frame.time_ms / 1000).mask()


def carry(client, frame, **more):
    body = {"shapes": [factories.shape(frame, truth(frame), view="section")], **more}
    return client.post(f"/api/frames/{frame.pk}/propagations/", body, "application/json")


def suggested(client, frame):
    return client.get(f"/api/frames/{frame.pk}/suggestions/").json()


def test_shapes_follow_the_stone_both_ways_as_private_suggestions(frames, client, reviewer, run_jobs):
    before, source, after = frames
    assert carry(client, source, direction="both").json()["frames"] == [before.pk, after.pk]
    assert suggested(client, after) == {"pending": True, "shapes": [], "failure": ""}
    run_jobs(handler=services.PROPAGATE.handler)
    for frame in (before, after):
        [shape] = suggested(client, frame)["shapes"]
        assert (shape["origin"], shape["view"]) == ("propagation", "section")
        found = masks.decode(shape["mask"], frame.height, frame.width)
        assert iou(found, truth(frame)) > 0.9 > iou(truth(source), truth(frame))
    assert not Revision.objects.filter(tracing__study=source.study).exists()

    assert client.delete(f"/api/frames/{before.pk}/suggestions/").status_code == 204
    assert suggested(client, before)["shapes"] == []
    client.force_login(reviewer)
    assert suggested(client, after)["shapes"] == []


def test_bad_requests_and_cancelling_are_explained(frames, client):
    assert "no further frame" in carry(client, frames[-1]).json()["detail"]
    shape = factories.shape(frames[0])
    for bad in (shape | {"mask": "1"}, shape | {"label": 0}):
        assert carry(client, frames[0], shapes=[bad]).status_code == 400
    cancel(frames[0].study.jobs.get(pk=carry(client, frames[0]).json()["job"]))
    assert suggested(client, frames[1]) == {"pending": False, "shapes": [], "failure": "Tracking was cancelled."}


def test_the_route_passes_between_frames_within_its_budget(frames, monkeypatch):
    assert propagation._route(frames[2], frames[1::-1], 60) == [([1500], frames[1]), ([500], frames[0])]
    monkeypatch.setattr(propagation, "MS_PER_STEP", 1)
    assert [times for times, _ in propagation._route(frames[0], frames[1:], 8)] == [[200, 500, 700], [1200, 1500, 1700]]
    assert propagation._route(frames[0], frames[1:], 1) == [([], frames[1]), ([], frames[2])]
