from annotate.cases.models import Patient, Recording
from annotate.labs.services import record_patient_result
from tests import factories
from tests.annotate.addresses import addresses


def test_no_address_shows_a_tracer_a_lab_result(client, study, tracer, reviewer):
    frame = factories.frame(study)
    tracing = factories.submitted(frame, tracer)
    result = record_patient_result(patient=frame.patient, user=reviewer, text="100% xanthine")
    Patient.objects.update(stratum="xanthine")
    Recording.objects.update(specimen=result.specimen)
    rows = (frame, frame.patient, frame.recording, frame.recording.procedure, tracing, result, result.specimen)
    urls = addresses(study, {row.pk for row in rows})

    def shows(url):
        response = client.get(url)
        return not response.streaming and b"xanthine" in response.content.lower()

    client.force_login(tracer)
    assert [url for url in sorted(urls) if shows(url)] == []
    client.force_login(reviewer)
    assert any(shows(url) for url in urls if "/labs/" in url)
