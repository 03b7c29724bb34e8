from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.learning.services import live_model
from annotate.papillae import cohort, findings, grading
from annotate.papillae.forms import GradingForm
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from annotate.studies.schemes import scheme_of
from annotate.web.forms import refusals_on
from mlcore.papillae.coverage import LESIONS

PATIENTS_A_PAGE = 50


def patients(request: HttpRequest, slug: str) -> HttpResponse:
    """Everybody sees how far each patient has come. Reviewers also see the coverage."""
    study, search = study_for(request, slug, Role.TRACER), request.GET.get("q", "").strip()
    any_mapped = cohort.mapped(study).exists()
    shows_all = "all" in request.GET or bool(search) or not any_mapped
    listed = (study.patients.all() if shows_all else cohort.mapped(study)).filter(code__icontains=search)
    page = Paginator(listed.order_by(Lower("code")), PATIENTS_A_PAGE).get_page(request.GET.get("page"))
    groups = cohort.patients_of(study, list(page))
    stones = cohort.stones_of(study, groups, visitor(request)) if study.can_review else {}
    by_patient = {each.patient: each for each in groups}
    context = {
        "study": study,
        "page": page,
        "rows": [(patient, by_patient.get(patient), stones.get(patient.pk)) for patient in page],
        "any_mapped": any_mapped,
        "any_estimated": any(each.estimated for each in groups),
        "shows_all": shows_all,
        "lacks_label": scheme_of(study.labels.all()) is None,
    }
    return render(request, "papillae/patients.html", context)


def composition(request: HttpRequest, slug: str) -> HttpResponse:
    """A part of the list's page, which reads every patient and so comes after it."""
    study = study_for(request, slug, Role.REVIEWER)
    measured = [each for each in cohort.patients_of(study) if each.measured]
    stones = cohort.stones_of(study, measured, visitor(request))
    classes = cohort.classes(measured, stones)
    context = {
        "study": study,
        "classes": classes,
        "charts": [cohort.chart(study, classes, lesion) for lesion in LESIONS],
        "hidden": sum(stone.is_hidden for stone in stones.values()),
        "without_result": len(measured) - len(stones),
    }
    return render(request, "papillae/composition.html", context)


def report(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    patient = get_object_or_404(study.patients, pk=pk)
    context: dict[str, object] = {"study": study, "patient": patient}
    for whole in cohort.patients_of(study, [patient]):
        labels = list(study.labels.all())
        papillae = [(group, group.finding) for group in whole.walk() if group.finding]
        drawn = findings.overlays([each.shown for _, each in papillae if each.measured or each.estimated], labels)
        context |= {
            "whole": whole,
            "stone": cohort.stones_of(study, [whole], visitor(request)).get(pk),
            "measured": [(group, drawn[each.shown.pk]) for group, each in papillae if each.measured],
            "estimated": [(group, drawn[each.shown.pk]) for group, each in papillae if each.estimated],
            "unmeasured": [group for group, each in papillae if not each.measured],
            "several_procedures": len({kidney.procedure for kidney in whole.parts}) > 1,
            "legend": [label for label in labels if label.part],
            "model": live_model(study.pk),
        }
    return render(request, "papillae/report.html", context)


def settings(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    form = GradingForm(request.POST or None, study=study)
    if form.is_valid():
        with refusals_on(form):
            grading.configure(study=study, user=visitor(request), **form.cleaned_data)
            messages.success(request, "The grades and the threshold are saved.")
            return redirect("papillae", slug)
    return render(request, "papillae/settings.html", {"study": study, "form": form})
