from uuid import uuid4

from annotate.cases.models import Frame
from tests import factories


def test_a_frame_is_leased_saved_and_submitted(client, study, tracer):
    frame = factories.frame(study)
    client.force_login(tracer)

    def post(url, **body):
        return client.post(url, body, content_type="application/json")

    task = post(f"/api/studies/{study.slug}/next/").json()
    saves = f"/api/tracings/{task['id']}/revisions/"
    first = post(saves, id=str(uuid4()), base=None, shapes=[factories.shape(frame)])
    stale = post(saves, base=None, shapes=[])
    assert (task["frame"]["id"], first.status_code, stale.status_code) == (frame.pk, 201, 409)
    assert stale.json()["current"]["id"] == first.json()["id"]
    assert post(f"/api/tracings/{task['id']}/submit/", revision=first.json()["id"]).status_code == 204
    assert Frame.objects.get().status == Frame.Status.SUBMITTED
    assert post(f"/api/studies/{study.slug}/next/").status_code == 204
