from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

from annotate.cases.models import Frame
from annotate.studies.access import fetch, study_for
from annotate.studies.models import Role
from annotate.tracing.models import Tracing
from mlcore.errors import Refusal

UNUSABLE_REASONS = ["Blurred", "Too dark or too bright", "View obscured", "Outside the body"]
UNUSABLE_FILM_REASONS = ["Blurred", "Too dark or too bright", "Contrast or barium hides the tract", "Not the abdomen"]


def editor(request: HttpRequest, slug: str) -> HttpResponse:
    """The editor's shell. Its script leases the frames, so opening this page changes nothing."""
    study = study_for(request, slug, Role.TRACER)
    way_out = request.GET.get("next", "")
    context = {
        "study": study,
        "reasons": UNUSABLE_FILM_REASONS if study.is_radiograph else UNUSABLE_REASONS,
        "way_out": way_out if url_has_allowed_host_and_scheme(way_out, None) else f"/studies/{study.slug}/",
        "practice": "practice" in request.GET,
    }
    if frame := _id(request, "frame"):
        context["frame"] = fetch(request, Frame.objects.filter(study=study).only("pk"), Role.TRACER, pk=frame)
    if tracing := _id(request, "correct"):
        context["corrected"] = fetch(request, Tracing.objects.filter(study=study), Role.REVIEWER, pk=tracing)
    return render(request, "tracing/editor.html", context)


def _id(request: HttpRequest, name: str) -> int | None:
    try:
        return int(request.GET[name]) if name in request.GET else None
    except ValueError:
        raise Refusal(f'"{name}" in the address must be a number.') from None
