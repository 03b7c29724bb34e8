from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Max, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST
from rest_framework import serializers

from annotate.cases import footage
from annotate.cases.access import recording_for, with_cover
from annotate.cases.forms import BlankingForm
from annotate.cases.models import Recording
from annotate.cases.serializers import BlankingSerializer, RecorderSerializer
from annotate.cases.services import blanking, derived
from annotate.cases.views.posted import posted
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from annotate.web.forms import refusals_on
from mlcore.media.blanking import Blanking

RECORDINGS_A_PAGE = 60


class _ShownSerializer(serializers.Serializer[Any]):
    shown = serializers.ListField(child=serializers.IntegerField(min_value=0, max_value=2**63 - 1))


def waiting(request: HttpRequest, slug: str) -> HttpResponse:
    """One batch of unconfirmed recordings: the one asked for, or else the oldest."""
    study = study_for(request, slug, Role.ADMIN)
    unconfirmed = study.recordings.filter(confirmed_at=None)
    counts = {"count": Count("pk"), "redoing": Count("pk", filter=Q(outdated=True)), "last": Max("pk")}
    batches: list[Any] = list(unconfirmed.values("batch", "batch__created_at").annotate(**counts).order_by("batch"))
    asked = (batch for batch in batches if str(batch["batch"]) == request.GET.get("batch"))
    batch = next(asked, batches[0] if batches else None)
    context = {"study": study, "batches": batches, "batch": batch, "recorders": study.recorders.order_by("pk")}
    if batch:
        rows = unconfirmed.filter(batch=batch["batch"]).select_related("procedure__patient")
        # Videos first, then by size, which brings each recorder's files together.
        ordered = rows.order_by("-moving", "width", "height", "pk")
        page = Paginator(ordered, RECORDINGS_A_PAGE).get_page(request.GET.get("page"))
        job = study.jobs.filter(handler=derived.REDO.handler).order_by("pk").last() if batch["redoing"] else None
        context |= {"page": page, "recordings": with_cover(page), "job": job}
    return render(request, "cases/blanking.html", context)


@require_POST
def confirm_batch(request: HttpRequest, slug: str, batch: int, last: int) -> HttpResponse:
    """Files that arrived after the page was drawn, past `last`, have not been seen and stay unconfirmed."""
    study = study_for(request, slug, Role.ADMIN)
    seen = study.recordings.filter(batch=batch, pk__lte=last)
    if "shown" in request.POST:
        seen = seen.filter(pk__in=posted(_ShownSerializer, request.POST)["shown"])
    count = blanking.confirm_blanking(recordings=seen, user=visitor(request))
    visible = f"The study's members can now see {pluralize(count, 'it,them')}."
    messages.success(request, f"Confirmed {count:,} recording{pluralize(count)}. {visible}")
    if study.recordings.filter(confirmed_at=None).exists():
        return redirect(f"{reverse('blanking', args=[slug])}?batch={batch}")
    return redirect(study)


@require_POST
def confirm(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    found = recording_for(request, pk, Role.ADMIN, study__slug=slug)
    if "name" in request.POST:
        blanking.confirm_recorder(recording=found, user=visitor(request), **posted(RecorderSerializer, request.POST))
        messages.success(request, "Files with this screen layout now get this blanking, and need no confirming.")
    else:
        blanking.confirm_blanking(recordings=Recording.objects.filter(pk=pk), user=visitor(request))
    return redirect(found)


@require_POST
def withdraw_recorder(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    blanking.withdraw_recorder(recorder=get_object_or_404(study.recorders, pk=pk), user=visitor(request))
    return redirect("blanking", slug)


def adjust(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    found = recording_for(request, pk, Role.ADMIN, study__slug=slug)
    initial = {"blanking": {"outline": found.outline, "boxes": found.boxes}}
    form = BlankingForm(request.POST or None, initial=initial)
    if found.radiograph:
        form.fields["reach"].help_text = "Other files gain these boxes."
    if form.is_valid():
        with refusals_on(form):
            given, reach = posted(BlankingSerializer, form.cleaned_data["blanking"]), form.cleaned_data["reach"]
            wanted = Blanking.of(given["outline"], given["boxes"])
            blanking.adjust_blanking(recording=found, blanking=wanted, reach=reach, user=visitor(request))
            return redirect(
                found if reach == "recording" else f"{reverse('blanking', args=[slug])}?batch={found.batch_id}"
            )
    times = footage.times(found)
    context = {
        "study": found.study,
        "recording": found,
        "form": form,
        "last_ms": times[-1],
        "ms": times[len(times) // 2],
    }
    return render(request, "cases/adjust.html", context)
