import io

import av
import numpy as np
import pytest
from django.urls import reverse

from annotate.cases.models import Batch, Footage, Recording
from annotate.cases.services import confirm_blanking, derived, get_patient, get_procedure, take_in
from annotate.cases.services.blanking import adjust_blanking
from annotate.jobs import running
from annotate.jobs.models import Job
from annotate.specimens import analyses, calls, jobs
from annotate.specimens.models import Analysis
from annotate.specimens.work import analysing
from mlcore.media.blanking import Blanking
from tests.annotate.specimens.stones import COLOURS

NAME = (0, 90, 40, 120)
"""Where the recorder burns in a name."""


@pytest.fixture
def recording(study, tmp_path, settings):
    """Three seconds, with a stone in view for the second of them. The last half second is a blank, colourful blur."""
    settings.MEDIA_ROOT = tmp_path / "stored"
    wall = np.random.default_rng(0).integers(70, 130, (30, 40), np.uint8).repeat(4, 0).repeat(4, 1)
    with av.open(tmp_path / "film.mp4", "w") as container:
        stream = container.add_stream("libx264", 10, {"crf": "10"})
        stream.width, stream.height = 160, 120
        for number in range(30):
            picture = np.dstack([wall] * 3)
            picture[90:, :40] = 255
            if 10 <= number < 20:
                picture[50:90, 80:120] = COLOURS["uric acid"]
            if number >= 25:
                picture[:] = COLOURS["whewellite"]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    procedure = get_procedure(patient=get_patient(study=study, code="filmed", split="test"))
    made = take_in(
        path=tmp_path / "film.mp4", name="film.mp4", procedure=procedure, batch=Batch.objects.create(study=study)
    )
    Recording.objects.filter(pk=made.recording.pk).update(outline=None, boxes=[NAME])
    confirm_blanking(recordings=Recording.objects.all(), user=None)
    return Recording.objects.get(pk=made.recording.pk)


def overlays(tmp_path):
    return list((tmp_path / "stored").rglob("*overlay*"))


@pytest.mark.parametrize(("seconds", "has_playback"), [(0, True), (60, False)])
def test_a_timeline_a_vote_and_a_blanked_overlay(
    client,
    study,
    reviewer,
    recording,
    training,
    train,
    run_jobs,
    monkeypatch,
    django_capture_on_commit_callbacks,
    tmp_path,
    seconds,
    has_playback,
):
    if has_playback:
        run_jobs(handler=derived.PLAYBACK.handler)
    assert bool(Footage.objects.get(recording=recording).playback) == has_playback
    monkeypatch.setattr(jobs, "SECONDS_PER_SLICE", seconds)
    client.force_login(reviewer)
    address, video = reverse("api:analysis", args=[recording.pk]), reverse("overlay", args=[recording.pk])
    page = reverse("analysis", args=[study.slug, recording.pk])
    assert "needs a live segmenter" in client.post(address).json()["detail"]
    train()
    assert client.post(address).status_code == 202
    with django_capture_on_commit_callbacks(execute=True):
        run_jobs(handler=jobs.ANALYSE.handler)
    assert Job.objects.filter(handler=jobs.ANALYSE.handler).count() == (3 if seconds else 13)
    assert [client.get(each).status_code for each in (address, video)] == [403, 403]
    assert "uric acid" not in client.get(page).text

    assert calls.record_call(specimen=recording.procedure.specimens.get(), user=reviewer, composition="cystine").blind
    found = client.get(address).json()
    [appearance] = found["appearances"]
    assert appearance == {"start_ms": 1000, "end_ms": 2000, "stone_share": pytest.approx(1600 / 18000, abs=0.01)}
    assert [(vote["time_ms"], vote["so_far"]["likeliest"]) for vote in found["votes"]] == [
        (1000, "uric acid"),
        (1500, "uric acid"),
    ]
    assert (found["overlay"], found["job"], len(overlays(tmp_path))) == (video, None, 1)
    assert 'data-seek="1000"' in client.get(page).text
    with av.open(io.BytesIO(b"".join(client.get(video).streaming_content))) as container:
        assert not container.streams.audio
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)], int)
    assert frames[:, 95:, :35].max() < 40
    just_outside = np.ptp(frames[:25, 60:80, 79], axis=2).mean(1)
    assert (just_outside > 40).tolist() == [False] * 10 + [True] * 10 + [False] * 5


@pytest.mark.parametrize("when", ["afterwards", "while drawing"])
def test_nothing_outlives_a_change_of_blanking(
    client, admin, recording, training, train, monkeypatch, django_capture_on_commit_callbacks, tmp_path, when
):
    def reblank():
        adjust_blanking(recording=recording, blanking=Blanking.of(None, [NAME, (0, 0, 20, 20)]), user=None)

    train(["fast"])
    if when == "while drawing":
        join = analysing.join_playback
        monkeypatch.setattr(analysing, "join_playback", lambda *given: (join(*given), reblank()))
    with django_capture_on_commit_callbacks(execute=True):
        analyses.analyse(recording=recording, user=admin)
        running.work_through(Job.objects.filter(handler=jobs.ANALYSE.handler))
        if when == "afterwards":
            assert Analysis.objects.get().video
            reblank()
    assert set(Job.objects.filter(handler=jobs.ANALYSE.handler).values_list("state", flat=True)) == {"done"}
    assert (overlays(tmp_path), Analysis.objects.count()) == ([], 0)
    client.force_login(admin)
    assert client.get(reverse("overlay", args=[recording.pk])).status_code == 404
    assert (
        "Confirm the recording's blanking" in client.post(reverse("api:analysis", args=[recording.pk])).json()["detail"]
    )


def test_a_recording_that_may_show_several_specimens_gets_no_vote(client, admin, study, recording, training, train):
    train()
    first, _ = (recording.procedure.specimens.create(name=name) for name in "ab")
    analyses.analyse(recording=recording, user=admin)
    assert Analysis.objects.get().classifier is None
    client.force_login(admin)
    page = reverse("analysis", args=[study.slug, recording.pk])
    assert not client.get(page).context["is_outdated"]
    Recording.objects.filter(pk=recording.pk).update(specimen=first)
    assert client.get(page).context["is_outdated"]
    client.post(page)
    assert Analysis.objects.get().classifier
