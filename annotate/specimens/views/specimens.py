from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from annotate.cases.models import Frame, Specimen
from annotate.labs.services.results import specimen_for
from annotate.specimens import calls, charts, listing, predictions
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role, Study
from annotate.web.forms import refusals_on
from mlcore.labs import daudon
from mlcore.segmentation.pieces import contours

_RECORDINGS_LISTED = 20


class CallForm(forms.Form):
    composition = forms.ChoiceField(label="Class")
    daudon = forms.CharField(
        label="Daudon type",
        required=False,
        max_length=60,
        help_text="Optional. Such as Ia, or Ia + IIb for several.",
        widget=forms.TextInput({"list": "daudon-types", "autocomplete": "off"}),
    )

    def __init__(self, data: Any, study: Study) -> None:
        super().__init__(data)
        field: Any = self.fields["composition"]
        field.choices = [("", "Choose"), *((name, name) for name in calls.classes_of(study))]


def specimens(request: HttpRequest, slug: str) -> HttpResponse:
    study, user = study_for(request, slug, Role.REVIEWER), visitor(request)
    rows = listing.rows_for(
        study, user, to_call=request.GET.get("show") == "call", search=request.GET.get("q", "").strip()
    )
    page = Paginator(rows, 50).get_page(request.GET.get("page"))
    context = {
        "study": study,
        "page": page,
        "rows": listing.with_answers(study, page, user),
        "hidden": calls.hidden_from(study, user).count(),
        "job": predictions.catch_up(study),
    }
    return render(request, "specimens/specimens.html", context)


def specimen(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study, user = study_for(request, slug, Role.REVIEWER), visitor(request)
    found = _specimen(study, pk)
    form = CallForm(request.POST or None, study)
    if form.is_valid():
        with refusals_on(form):
            calls.record_call(specimen=found, user=user, **form.cleaned_data)
            return redirect("specimen", slug, pk)
    disclosure = found.disclosures.filter(user=user).order_by("at").first()
    videos = found.procedure.recordings.filter(moving=True, confirmed_at__isnull=False)
    context: dict[str, Any] = {
        "study": study,
        "specimen": found,
        "patient": found.procedure.patient,
        "form": form,
        "daudon_types": daudon.TYPES,
        "videos": (videos.filter(specimen=found) | videos.filter(specimen=None)).order_by("pk")[:_RECORDINGS_LISTED],
        "pictures": listing.pictures(found),
    }
    if not disclosure:
        return render(request, "specimens/call.html", context)
    context |= listing.answers(found, user)
    to_call = calls.hidden_from(study, user).order_by("pk")
    context |= {
        "disclosure": disclosure,
        "has_called": any(call.user == user for call in context["calls"]),
        "next_to_call": to_call.filter(pk__gt=pk).first() or to_call.first(),
        "research_only": predictions.RESEARCH_ONLY,
    }
    if (prediction := context["prediction"]) and prediction.call:
        context |= _shown(prediction.call, prediction.sights)
    return render(request, "specimens/specimen.html", context)


@require_POST
def begin(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    """A stone that never went to the lab has no specimen until somebody wants to call it."""
    patient = get_object_or_404(study_for(request, slug, Role.REVIEWER).patients, pk=pk)
    return redirect("specimen", slug, specimen_for(patient=patient, procedure=request.POST.get("procedure", "")).pk)


@require_POST
def waive(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    calls.waive(specimen=_specimen(study_for(request, slug, Role.REVIEWER), pk), user=visitor(request))
    return redirect("specimen", slug, pk)


@require_POST
def waive_all(request: HttpRequest, slug: str) -> HttpResponse:
    count = calls.waive_all(study=study_for(request, slug, Role.REVIEWER), user=visitor(request))
    messages.success(request, f"You waived your call on {count:,} specimen{pluralize(count)}.")
    origin = request.headers.get("Referer", "")
    return redirect(
        origin if url_has_allowed_host_and_scheme(origin, request.get_host()) else reverse("specimens", args=[slug])
    )


def _specimen(study: Study, pk: int) -> Specimen:
    return get_object_or_404(calls.specimens_of(study).select_related("procedure__patient__study"), pk=pk)


def _shown(call: dict[str, Any], sights: list[dict[str, Any]]) -> dict[str, Any]:
    frames = (
        Frame.objects.released().select_related("recording").defer("vector").in_bulk([each["frame"] for each in sights])
    )
    return {
        "chances": sorted(call["chances"].items(), key=lambda item: -item[1]),
        "vote": charts.vote(sights, range(1, len(sights) + 1), "Frames seen"),
        "sights": [
            each | {"frame": frame, "loops": contours(each["mask"], frame.height, frame.width)}
            for each in sights
            if (frame := frames.get(each["frame"]))
        ],
    }
