from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotate.studies.access import studies_of, study_for, visitor
from annotate.studies.models import Role


def home(request: HttpRequest) -> HttpResponse:
    return render(request, "base.html", {"studies": studies_of(visitor(request))})


def overview(request: HttpRequest, slug: str) -> HttpResponse:
    return render(request, "base.html", {"study": study_for(request, slug, Role.TRACER)})
