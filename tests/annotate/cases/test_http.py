import json
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from annotate.accounts.models import AuditEvent
from annotate.cases import urls
from annotate.cases.models import Recorder
from annotate.cases.services import confirm_blanking, derived, get_patient, get_specimen
from annotate.cases.services.patients import save_details
from annotate.labs.services import record_result
from annotate.studies.models import Role
from tests import factories

FOR_TRACERS = {
    *("patients", "patient", "recording", "recordings", "recording-add-frame", "recording-frames", "recording-times"),
    *("recording-passed-over", "recording-playback", "frame-picture", "frame-thumbnail"),
}
FOR_REVIEWERS = {"procedure", "procedure-add", "procedure-edit", "specimen", "specimen-add", "specimen-edit"}
OF_FILMS = {"frame-levels", "frame-equalised"}


@pytest.fixture
def recording(take, video, derive):
    recording = take(video).recording
    derive()
    return recording


@pytest.fixture
def confirmed(recording, study):
    confirm_blanking(recordings=study.recordings.all(), user=None)
    return recording


def addresses(recording):
    """Every route of the app, with rows of this recording filled in."""
    procedure = recording.procedure
    specimen = get_specimen(procedure=procedure)
    recorder = Recorder.objects.create(study=recording.study, width=1, height=1, tags={}, found_outline=[])
    rows = {"patients": procedure.patient, "procedures": procedure, "specimens": specimen, "recorders": recorder}
    rows |= {"recordings": recording, "frames": recording.frames.first(), "batches": recording.batch}
    known = {"slug": recording.study.slug, "procedure": procedure.pk, "specimen": specimen.pk, "batch": 0, "last": 0}
    for prefix, routes in (("", urls.pages), ("api:", urls.api)):
        for route in routes:
            owner = rows.get(str(route.pattern).split("/<int:pk>")[0].split("/")[-1])
            values = {name: known.get(name, owner and owner.pk) for name in route.pattern.converters}
            yield route.name, reverse(prefix + route.name, kwargs=values)


def statuses(client, url):
    return {client.generic(method, url).status_code for method in ("GET", "POST", "PATCH", "PUT", "DELETE")} - {405}


def test_every_address_turns_away_those_whom_it_is_not_for(client, confirmed, tracer, reviewer):
    outsider = factories.member(factories.study(), Role.ADMIN)
    every = list(addresses(confirmed))
    for _, url in every:
        assert statuses(client, url) <= {302, 401}, url
    client.force_login(outsider)
    for _, url in every:
        assert statuses(client, url) == {404}, url
    for user, theirs in ((tracer, FOR_TRACERS), (reviewer, FOR_TRACERS | FOR_REVIEWERS)):
        client.force_login(user)
        for name, url in every:
            assert (statuses(client, url) == {403}) == (name not in theirs | OF_FILMS), url


def test_nobody_but_admins_sees_a_recording_until_it_is_confirmed(client, recording, reviewer, admin, study):
    private = [url for name, url in addresses(recording) if name in FOR_TRACERS - {"patients", "patient", "recordings"}]
    client.force_login(reviewer)
    assert all(statuses(client, url) <= {403, 404} for url in private)
    assert client.get(reverse("api:recordings", args=[study.slug])).json()["results"] == []
    assert b"/thumbnail/" not in client.get(recording.procedure.patient.get_absolute_url()).content
    client.force_login(admin)
    assert all(client.get(url).status_code in (200, 405) for url in private)
    assert client.post(reverse("api:batch-confirm", args=[recording.batch_id])).json() == {"confirmed": 1}
    client.force_login(reviewer)
    assert all(client.get(url).status_code in (200, 405) for url in private)


def test_tracers_see_no_file_names_tags_or_lab_results(client, confirmed, tracer, admin, study):
    specimen = get_specimen(procedure=confirmed.procedure)
    save_details(row=specimen, user=None, density_hu=1777, location="lower calyx")
    record_result(specimen=specimen, user=None, text="cystine")
    study.patients.update(stratum="cystine")
    texts = [url for _, url in addresses(confirmed) if url.startswith(("/api", "/studies"))]

    def read_by(user):
        client.force_login(user)
        return " ".join(response.text for url in texts if (response := client.get(url)).status_code == 200)

    for_tracer, for_admin = read_by(tracer), read_by(admin)
    for secret in ("SECRET", "QuickTime", "density_hu", "weight_mg", "lower calyx"):
        assert secret in for_admin and secret not in for_tracer
    assert "cystine" not in for_tracer


def test_the_copy_that_somebody_waits_for_goes_ahead_of_embedding(client, take, video, admin, run_jobs, monkeypatch):
    monkeypatch.setattr(derived, "SECONDS_PER_PART", 0)
    recording = take(video).recording
    waiting = recording.study.jobs.unfinished()
    assert waiting.first().handler != derived.PLAYBACK.handler
    client.force_login(admin)
    client.get(recording.get_absolute_url())
    for _ in range(2):
        assert waiting.first().handler == derived.PLAYBACK.handler
        run_jobs(pk=waiting.first().pk)


def test_playback_answers_ranges(client, confirmed, tracer, monkeypatch):
    client.force_login(tracer)
    url = client.get(reverse("api:recording", args=[confirmed.pk])).json()["playback"]
    whole = client.get(url, headers={"Accept": "video/mp4"}).getvalue()
    part = client.get(url, headers={"Range": "bytes=100-199"})
    assert (part.status_code, part["Content-Range"], part["Content-Type"]) == (
        206,
        f"bytes 100-199/{len(whole)}",
        "video/mp4",
    )
    assert part.getvalue() == whole[100:200]
    assert client.get(url, headers={"Range": f"bytes={len(whole)}-"}).status_code == 416
    monkeypatch.setattr("annotate.cases.serving._MOST_VIDEO_BYTES", 50)
    piece = client.get(url, headers={"Range": "bytes=100-"})
    assert (piece["Content-Range"], piece["Content-Length"]) == (f"bytes 100-149/{len(whole)}", "50")
    assert piece.content == whole[100:150]


def test_originals_are_exact_and_audited(client, recording, admin, video, study):
    study.recordings.update(source_name='ward/a"\r\nX: é.mp4')
    client.force_login(admin)
    response = client.get(reverse("recording-original", args=[recording.pk]))
    assert response.getvalue() == video.read_bytes()
    assert response["Content-Disposition"] == "attachment; filename*=utf-8''a%22X%3A%20%C3%A9.mp4"
    assert client.get(reverse("recording-unblanked", args=[recording.pk]), {"time_ms": 5}).status_code == 200
    actions = AuditEvent.objects.filter(actor=admin, study=study).order_by("pk").values_list("action", flat=True)
    assert list(actions) == ["downloaded original", "viewed original"]


def test_a_tracer_adds_a_frame_to_the_filmstrip(client, confirmed, tracer):
    client.force_login(tracer)
    url = reverse("api:recording-frames", args=[confirmed.pk])
    answers = [client.post(url, {"time_ms": time}, "application/json") for time in (1950, 1900, -1)]
    assert [answer.status_code for answer in answers] == [201, 200, 400]
    assert client.get(url).json()[-1] == answers[0].json() == answers[1].json()
    assert client.get(answers[0].json()["picture"]).content.startswith(b"\x89PNG")


def test_case_data_goes_in_through_the_api(client, admin, study):
    client.force_login(admin)

    def send(method, route, pk, **data):
        return client.generic(method, reverse(f"api:{route}", args=[pk]), json.dumps(data), "application/json")

    patient = send("POST", "patients", study.slug, code="p9", split="test").json()["id"]
    procedure = send("POST", "procedure-add", patient, side="left", age=61).json()["id"]
    assert "has that name" in send("POST", "procedure-add", patient).json()["detail"]
    assert send("PATCH", "procedure", procedure, bmi=2700).status_code == 400
    assert send("PATCH", "procedure", procedure, bmi="NaN").status_code == 400
    assert send("PATCH", "procedure", procedure, bmi=27.5).status_code == 200
    assert send("POST", "specimen-add", procedure, name="A", density_hu=900).status_code == 201
    [stored] = send("POST", "patient-merge", get_patient(study=study, code="q9").pk, into=patient).json()["procedures"]
    assert (stored["side"], stored["age"], stored["bmi"], stored["specimens"][0]["density_hu"]) == (
        "left",
        61,
        27.5,
        900,
    )


def test_pages_edit_case_data_link_and_merge(client, recording, admin, study):
    client.force_login(admin)
    slug, patient, procedure = study.slug, recording.procedure.patient_id, recording.procedure_id
    client.post(reverse("procedure-edit", args=[slug, patient, procedure]), {"scope": "Flex 9", "age": 40})
    client.post(reverse("specimen-add", args=[slug, patient, procedure]), {"name": "Lower pole", "size_mm": 8})
    link = reverse("recording-link", args=[slug, recording.pk])
    for specimen in (recording.procedure.specimens.get().pk, None):
        client.post(link, {"specimen": specimen or ""})
        assert study.recordings.get().specimen_id == specimen
    client.post(reverse("patient-add", args=[slug]), {"code": "p2"})
    page = client.post(reverse("patient-code", args=[slug, patient]), {"code": "P2", "merge": ""}, follow=True).text
    assert all(words in page for words in ("Merged p1 into p2", "Flex 9", "Lower pole"))


def test_confirming_a_batch_leaves_out_files_that_arrived_after_the_page_was_drawn(client, take, still, admin, study):
    seen = take(still(0)).recording
    client.force_login(admin)
    url = reverse("blanking-confirm-batch", args=[study.slug, seen.batch_id, seen.pk])
    assert url in client.get(reverse("blanking", args=[study.slug])).text
    take(still(1))
    client.post(url)
    assert study.frames.released().get().recording == seen


def test_the_main_button_confirms_only_the_page_on_show(client, take, still, admin, study, monkeypatch):
    monkeypatch.setattr("annotate.cases.views.blanking.RECORDINGS_A_PAGE", 1)
    first, second = (take(still(number)).recording for number in range(2))
    client.force_login(admin)
    url = reverse("blanking-confirm-batch", args=[study.slug, first.batch_id, second.pk])
    page = client.get(reverse("blanking", args=[study.slug])).text
    shown = re.findall(r'name="shown" value="(\d+)"', page)
    assert "blanking" in client.post(url, {"shown": shown}).url
    assert study.frames.released().get().recording == first
    assert client.post(url).url == study.get_absolute_url()
    assert study.frames.released().count() == 2


def test_query_counts_do_not_grow_with_rows(client, take, still, admin, study):
    patient = take(still(0)).recording.procedure.patient
    lists = [reverse(name, args=[study.slug]) for name in ("patients", "blanking", "api:patients", "api:recordings")]
    client.force_login(admin)

    def queries():
        with CaptureQueriesContext(connection) as made:
            assert all(client.get(url).status_code == 200 for url in [*lists, patient.get_absolute_url()])
        return len(made)

    queries()
    few = queries()
    for number in range(1, 5):
        take(still(number), patient=f"p{number % 3}")
    assert queries() == few


def test_confirming_one_recording_speaks_of_one(client, recording, admin, study):
    client.force_login(admin)
    url = reverse("blanking-confirm-batch", args=[study.slug, recording.batch_id, recording.pk])
    assert "can now see it." in client.post(url, follow=True).text
