from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.cases.access import with_counts, with_cover
from annotate.cases.forms import NewPatientForm, ProcedureForm, SpecimenForm
from annotate.cases.models import Patient, Procedure, Recording, Specimen
from annotate.cases.services.patients import get_patient, save_details, tidy
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from annotate.web.forms import refusals_on

PATIENTS_A_PAGE = 50
RECORDINGS_A_PAGE = 48


def patients(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.TRACER)
    found = study.patients.filter(code__icontains=tidy(request.GET.get("q", ""))).order_by(Lower("code"))
    page = Paginator(found.values_list("pk", flat=True), PATIENTS_A_PAGE).get_page(request.GET.get("page"))
    splits = dict(study.patients.values_list("split").annotate(Count("pk")))
    context = {
        "study": study,
        "page": page,
        "patients": with_counts(found.filter(pk__in=list(page)), study.role),
        "splits": [(label, splits.get(split, 0)) for split, label in Patient.Split.choices] if splits else [],
        "waiting": study.can_administer and study.recordings.filter(confirmed_at=None).count(),
    }
    return render(request, "cases/patients.html", context)


def add_patient(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    form = NewPatientForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            return redirect(get_patient(study=study, **form.cleaned_data))
    return render(request, "cases/form.html", {"study": study, "form": form, "title": "Add a patient"})


def patient(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study = study_for(request, slug, Role.TRACER)
    found = get_object_or_404(study.patients, pk=pk)
    recordings = Recording.objects.seen_by(study.role).filter(procedure__patient=found).order_by("pk")
    page = Paginator(recordings.select_related("procedure", "specimen"), RECORDINGS_A_PAGE).get_page(
        request.GET.get("page")
    )
    context = {
        "study": study,
        "patient": found,
        "page": page,
        "recordings": with_cover(page),
    }
    return render(request, "cases/patient.html", context)


def procedure(request: HttpRequest, slug: str, pk: int, procedure: int | None = None) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    owner = get_object_or_404(study.patients, pk=pk)
    row = get_object_or_404(owner.procedures, pk=procedure) if procedure else Procedure(patient=owner)
    return _edit(request, ProcedureForm(request.POST or None, instance=row), {"study": study, "patient": owner})


def specimen(request: HttpRequest, slug: str, pk: int, procedure: int, specimen: int | None = None) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    owner = get_object_or_404(study.patients, pk=pk)
    source = get_object_or_404(owner.procedures, pk=procedure)
    row = get_object_or_404(source.specimens, pk=specimen) if specimen else Specimen(procedure=source)
    return _edit(request, SpecimenForm(request.POST or None, instance=row), {"study": study, "patient": owner})


def _edit(request: HttpRequest, form: ProcedureForm | SpecimenForm, context: dict[str, Any]) -> HttpResponse:
    title = f"{'Edit the' if form.instance.pk else 'Add a'} {form.instance._meta.verbose_name}"
    if form.is_valid():
        with refusals_on(form):
            save_details(row=form.instance, user=visitor(request))
            return redirect(context["patient"])
    return render(request, "cases/form.html", {**context, "form": form, "title": title})
