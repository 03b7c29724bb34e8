"""The page on which a recording's papillae are marked, and its buttons."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotate.cases.access import recording_for, with_cover
from annotate.cases.models import Patient, Recording
from annotate.cases.views.posted import posted
from annotate.jobs.models import Job
from annotate.papillae import findings, services
from annotate.papillae.access import papilla_for
from annotate.papillae.forms import PapillaForm
from annotate.papillae.models import MOST_PER_POLE, Papilla
from annotate.papillae.serializers import ChoiceSerializer, MarkSerializer
from annotate.papillae.summaries import SIDES, kidney_of
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from mlcore.errors import Refusal

RECORDINGS_A_PAGE = 12


class WhereForm(forms.Form):
    at = forms.IntegerField(required=False, min_value=0, max_value=2**40)
    papilla = forms.IntegerField(required=False)


def marking(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    recording = recording_for(request, pk, Role.TRACER, study__slug=slug)
    study, procedure, where = recording.study, recording.procedure, WhereForm(request.GET)
    if not where.is_valid():
        raise Refusal("The address is damaged. Open the recording again.")
    services.refuse_unmarkable(recording)
    found = findings.of(study, procedure.papillae.all())
    selected = next((each for each in found if each.papilla.pk == where.cleaned_data["papilla"]), None)
    recordings = _recordings(procedure.patient).prefetch_related("papillae")
    own_page = recordings.filter(pk__lt=pk).count() // RECORDINGS_A_PAGE + 1
    page = Paginator(recordings, RECORDINGS_A_PAGE).get_page(request.GET.get("page", own_page))
    context = {
        "study": study,
        "recording": recording,
        "patient": procedure.patient,
        "findings": found,
        "kidneys": [kidney_of(found, study.high_plaque_percent, procedure, side) for side in SIDES],
        "marks": [each for each in found if each.papilla.recording_id == pk],
        "selected": selected,
        "proposals": _proposals(selected, recording) if selected else [],
        "form": selected and PapillaForm(papilla=selected.papilla, study=study),
        "is_prefilling": Job.objects.unfinished().filter(study=study, handler=services.PREFILL.handler).exists(),
        "page": page,
        "recordings": with_cover(page),
        "most_per_pole": MOST_PER_POLE,
    }
    return render(request, "papillae/marking.html", context | _still(recording, where.cleaned_data["at"] or 0))


def begin(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    """Go to the patient's longest video, or else their first picture."""
    patient = get_object_or_404(study_for(request, slug, Role.TRACER).patients, pk=pk)
    if recording := _recordings(patient).order_by("-duration_ms", "pk").first():
        return redirect("papilla-marking", slug, recording.pk)
    messages.warning(request, "Papillae are marked on a recording whose blanking is confirmed, and there is none yet.")
    return redirect(patient)


@require_POST
def mark(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    recording = recording_for(request, pk, Role.TRACER, study__slug=slug)
    side, _, pole = request.POST.get("place", "").partition(" ")
    given = posted(
        MarkSerializer, {key: value for key, value in request.POST.items() if value} | {"side": side, "pole": pole}
    )
    return _back(slug, services.mark(recording=recording, user=visitor(request), **given), pk, given["time_ms"])


def papilla(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    """Show it where it was marked, after saving its place and grades if they were sent."""
    found = papilla_for(request, pk, procedure__patient__study__slug=slug)
    if request.method == "POST":
        form = PapillaForm(request.POST, papilla=found, study=found.procedure.patient.study)
        if not form.is_valid():
            raise Refusal(" ".join(f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items()))
        services.change(papilla=found, user=visitor(request), role=found.role, **form.changes())
        messages.success(request, f"{found} is saved.")
    shown = _recordings(found.procedure.patient).filter(procedure=found.procedure_id)
    recording = shown.filter(pk=found.recording_id or 0).first() or shown.order_by("-duration_ms", "pk").first()
    return _back(slug, found, recording.pk, found.marked_ms) if recording else redirect(found.procedure.patient)


@require_POST
def choose(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    found = papilla_for(request, pk, procedure__patient__study__slug=slug)
    given = posted(ChoiceSerializer, request.POST)
    given["recording"] = recording_for(request, given["recording"], Role.TRACER)
    frame = services.choose(papilla=found, user=visitor(request), role=found.role, **given)
    return _back(slug, found, frame.recording_id, frame.time_ms)


@require_POST
def remove(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    found = papilla_for(request, pk, procedure__patient__study__slug=slug)
    services.remove(papilla=found, user=visitor(request), role=found.role)
    messages.success(request, f"{found} is removed.")
    if _recordings(found.procedure.patient).filter(pk=found.recording_id or 0).exists():
        return redirect(f"{reverse('papilla-marking', args=[slug, found.recording_id])}?at={found.marked_ms}")
    return redirect("papilla-begin", slug, found.procedure.patient_id)


def _back(slug: str, found: Papilla, recording: int, time_ms: int) -> HttpResponse:
    return redirect(f"{reverse('papilla-marking', args=[slug, recording])}?at={time_ms}&papilla={found.pk}")


def _recordings(patient: Patient) -> Any:
    return Recording.objects.seen_by(Role.TRACER).filter(procedure__patient=patient, radiograph=False).order_by("pk")


def _proposals(selected: findings.Finding, recording: Recording) -> list[int]:
    if selected.papilla.recording_id != recording.pk or not (recording.moving and recording.footage.playback):
        return []
    chosen = [row.frame.time_ms for row in selected.rows if row.frame.recording_id == recording.pk]
    return [time for time in selected.papilla.proposals if time not in chosen]


def _still(recording: Recording, time_ms: int) -> dict[str, Any]:
    if recording.moving:
        return {}
    frames = recording.frames.order_by("time_ms").defer("vector")
    still = frames.filter(time_ms__lte=time_ms).last()
    before, after = frames.filter(time_ms__lt=time_ms).last(), frames.filter(time_ms__gt=time_ms).first()
    return {"still": still, "before": before, "after": after}
