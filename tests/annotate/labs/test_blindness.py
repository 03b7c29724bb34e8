"""Walks every address of the product, so that a page added later is covered too."""

import re

from django.urls import URLResolver, get_resolver

from annotate.cases.models import Patient, Recording
from annotate.labs.services import record_patient_result
from tests import factories


def routes(patterns, prefix="/"):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


def test_no_address_shows_a_tracer_a_lab_result(client, study, tracer, reviewer):
    frame = factories.frame(study)
    tracing = factories.submitted(frame, tracer)
    result = record_patient_result(patient=frame.patient, user=None, text="100% xanthine")
    Patient.objects.update(stratum="xanthine")
    Recording.objects.update(specimen=result.specimen)
    rows = (frame, frame.patient, frame.recording, frame.recording.procedure, tracing, result, result.specimen)
    urls = {
        re.sub(r"<int:\w+>", str(row.pk), re.sub(r"<slug:\w+>", study.slug, route))
        for route in routes(get_resolver().url_patterns)
        for row in rows
        if not route.endswith("/schema/")
    }

    def shows(url):
        response = client.get(url)
        return not response.streaming and b"xanthine" in response.content.lower()

    client.force_login(tracer)
    assert [url for url in sorted(urls) if shows(url)] == []
    client.force_login(reviewer)
    assert any(shows(url) for url in urls if "/labs/" in url)
