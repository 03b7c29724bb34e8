from collections import Counter
from itertools import groupby
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotate.cases.access import recording_for
from annotate.cases.serializers import LinkSerializer, MomentSerializer
from annotate.cases.services import add_frame, derived
from annotate.cases.services.patients import link_specimen
from annotate.cases.templatetags.cases import clock
from annotate.cases.views.posted import posted
from annotate.studies.access import visitor
from annotate.studies.models import Role
from mlcore.media.choosing import REASONS
from mlcore.media.intake import LOW_RESOLUTION

FRAMES_A_PAGE = 60
_CHOSEN = "chosen"


def recording(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    found = recording_for(request, pk, Role.TRACER, study__slug=slug)
    frames = found.frames.order_by("time_ms").defer("vector")
    context: dict[str, Any] = {
        "study": found.study,
        "recording": found,
        "patient": found.procedure.patient,
        "specimens": found.procedure.specimens.all(),
        "page": Paginator(frames, FRAMES_A_PAGE).get_page(request.GET.get("page")),
        "least_side": LOW_RESOLUTION,
        "job": derived.latest_job(found) if found.study.can_administer else None,
    }
    if found.moving:
        if not found.footage.playback:
            derived.hurry_playback(found)
        stored = set(frames.values_list("time_ms", flat=True))
        looks = [(time, reason) for time, reason in found.footage.passed_over if time not in stored]
        counts = Counter(reason for _, reason in looks)
        context["reasons"] = [(reason, words, counts[reason]) for reason, words in REASONS.items() if counts[reason]]
        context["spans"] = _spans(sorted([*looks, *((time, _CHOSEN) for time in stored)]), found.duration_ms)
        context["stored"] = sorted(stored)
    return render(request, "cases/recording.html", context)


@require_POST
def add(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    found = recording_for(request, pk, Role.TRACER, study__slug=slug)
    frame = add_frame(recording=found, **posted(MomentSerializer, request.POST))
    messages.success(request, f"The frame at {clock(frame.time_ms)} is ready to trace.")
    return redirect(f"{found.get_absolute_url()}?at={frame.time_ms}")


@require_POST
def link(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    found = recording_for(request, pk, Role.ADMIN, study__slug=slug)
    chosen = posted(LinkSerializer, request.POST)["specimen"]
    specimen = None if chosen is None else get_object_or_404(found.procedure.specimens, pk=chosen)
    link_specimen(recording=found, specimen=specimen, user=visitor(request))
    return redirect(found)


@require_POST
def resume(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    found = recording_for(request, pk, Role.ADMIN, study__slug=slug)
    derived.resume(found)
    return redirect(found)


def _spans(looks: list[tuple[int, Any]], duration_ms: int) -> list[dict[str, Any]]:
    """Runs of looks with one reason, each reaching to the next."""
    starts = [next(run) for _, run in groupby(looks, key=lambda look: look[1])]
    ends = [*(time for time, _ in starts[1:]), duration_ms]
    return [
        {"start": start, "length": end - start, "reason": reason, "words": REASONS.get(reason)}
        for (start, reason), end in zip(starts, ends, strict=False)
        if reason != _CHOSEN
    ]
