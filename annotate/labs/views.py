"""Every page here needs the reviewer's role: tracers are blind to lab results."""

from collections import Counter
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotate.cases.models import Patient, Specimen
from annotate.labs import blinding, forms, listing
from annotate.labs.classes import class_counts, class_rule, classify, current_results
from annotate.labs.models import Disclosure, LabResult
from annotate.labs.services import results
from annotate.labs.services.sheets import SheetImport, import_sheet
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role, Study
from annotate.web.forms import refusals_on
from mlcore.errors import Refusal
from mlcore.labs import columns, components
from mlcore.labs.composition import Composition
from mlcore.labs.rules import GROUPINGS, ClassRule

_SHOWN = 100  # rows, faults and unused columns of a preview


def specimens(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    waiting = {"waiting": True, "done": False}.get(request.GET.get("show", ""))
    rows = listing.specimen_rows(study, waiting=waiting, search=request.GET.get("q", "").strip())
    page = Paginator(rows, 50).get_page(request.GET.get("page"))
    shown = listing.with_results(study, page, visitor(request))
    context = {"study": study, "page": page, "rows": shown}
    context["waiting"] = listing.specimen_rows(study, waiting=True).count()
    context |= _classes(request, study, class_rule(study))
    return render(request, "labs/specimens.html", context)


def specimen(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    found = _specimen(study, pk)
    history = list(found.lab_results.select_related("entered_by").order_by("-pk"))
    if history and request.method == "POST":
        # Somebody else's result arrived while this form was open. What was typed is kept, and may be shown beside it.
        blinding.disclose([pk], visitor(request), Disclosure.Reason.ENTERED)
    if history and not blinding.is_open(found, visitor(request)):
        return redirect("specimen", slug, pk)
    current = next((result for result in history if not result.superseded_at), None)
    by = request.GET.get("by") or ("rows" if current and not forms.is_read_from_text(current) else "text")
    form = forms.ResultForm(request.POST or None, by_rows=by == "rows", current=current)
    if form.is_valid():
        with refusals_on(form):
            return _record(request, study, found, form)
    context = {"specimen": found, "patient": found.procedure.patient, "history": history, "current": current}
    return _entry_page(request, study, form, context | (_reading(study, current.composition) if current else {}))


def new_specimen(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    patient = get_object_or_404(Patient, study=study, pk=pk)
    form = forms.NewSpecimenForm(request.POST or None, by_rows=request.GET.get("by") == "rows")
    form.initial["procedure"] = request.GET.get("procedure", "")
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            names = {"procedure": form.cleaned_data["procedure"], "name": form.cleaned_data["specimen"]}
            made = results.specimen_for(patient=patient, **names)
            if LabResult.objects.current().filter(specimen=made).exists():
                raise Refusal("That specimen has a result already. Give this one a name of its own.")
            return _record(request, study, made, form)
    return _entry_page(request, study, form, {"patient": patient})


@require_POST
def withdraw(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    found = _specimen(study_for(request, slug, Role.REVIEWER), pk)
    results.withdraw_result(specimen=found, user=visitor(request))
    messages.success(request, "The result is withdrawn. It stays in the history.")
    return redirect("lab-result", slug, pk)


@require_POST
def reading(request: HttpRequest, slug: str) -> HttpResponse:
    """The live preview beside the form."""
    study = study_for(request, slug, Role.REVIEWER)
    form = forms.CompositionForm(request.POST, by_rows="component_0" in request.POST)
    context: dict[str, Any] = {"form": form}
    if form.is_valid() and (form.by_rows or form.cleaned_data["text"]):
        with refusals_on(form):
            context |= _reading(study, form.composition())
    return render(request, "labs/reading.html", context)


def rule(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    stored = class_rule(study)
    form = forms.RuleForm(request.POST or request.GET or None, initial=vars(stored))
    if form.is_valid() and request.method == "POST":
        results.set_rule(study=study, rule=form.rule(), user=visitor(request))
        messages.success(request, "The class rule is saved.")
        return redirect("labs", slug)
    shown = form.rule() if form.is_valid() else stored
    return render(request, "labs/rule.html", {"study": study, "form": form, **_classes(request, study, shown)})


def sheet(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    if request.method != "POST":
        return render(request, "labs/sheet.html", {"study": study, "form": forms.SheetForm()})
    form = forms.SheetForm(request.POST, request.FILES)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with refusals_on(form):
            arguments, digest = form.arguments()
            write = request.POST.get("import", "") if request.POST.get("digest") == digest else ""
            outcome = import_sheet(
                study=study, user=visitor(request), write=bool(write), skip_faults=write == "good", **arguments
            )
            if outcome.written:
                messages.success(request, f"The sheet is imported. {outcome.summary()}")
                return HttpResponse(headers={"HX-Redirect": reverse("labs", args=[slug])})
            context |= {"digest": digest, **_preview(outcome)}
    return render(request, "labs/sheet_preview.html", context)


def _specimen(study: Study, pk: int) -> Specimen:
    rows = Specimen.objects.select_related("procedure__patient")
    return get_object_or_404(rows, procedure__patient__study=study, pk=pk)


def _record(request: HttpRequest, study: Study, specimen: Specimen, form: forms.ResultForm) -> HttpResponse:
    given = {name: form.cleaned_data[name] for name in ("text", "lab", "method", "reported_on")}
    results.record_result(specimen=specimen, user=visitor(request), composition=form.composition(), **given)
    messages.success(request, "The result is saved.")
    return redirect("lab-result", study.slug, specimen.pk)


def _entry_page(request: HttpRequest, study: Study, form: forms.ResultForm, context: dict[str, Any]) -> HttpResponse:
    names = [components.label(key) for key in components.NAMES]
    return render(request, "labs/entry.html", {"study": study, "form": form, "component_names": names, **context})


def _reading(study: Study, composition: Composition) -> dict[str, Any]:
    return {"composition": composition, "verdict": classify(class_rule(study), composition)}


def _classes(request: HttpRequest, study: Study, rule: ClassRule) -> dict[str, Any]:
    counts, total = class_counts(study, rule, visitor(request)), current_results(study).count()
    unclassed = Counter({verdict.reason: count for verdict, count in counts.items() if not verdict.name})
    return {
        "rule": rule,
        "grouping": GROUPINGS[rule.grouping].title,
        "total": total,
        "uncounted": total - counts.total(),
        "classes": [(verdict.name, count) for verdict, count in counts.most_common() if verdict.name],
        "unclassed": unclassed.most_common(),
        "unclassed_total": unclassed.total(),
    }


def _preview(outcome: SheetImport) -> dict[str, Any]:
    listed = list(enumerate(zip(outcome.sheet.columns, outcome.sheet.examples, strict=True), 1))
    hidden = {number for number, (column, _) in listed if column.role in ("", "ignore") and number > _SHOWN}
    # What would change comes first.
    matches = sorted(outcome.matches, key=lambda match: (match.action != "corrected", match.action == "unchanged"))
    return {
        "outcome": outcome,
        "columns": [(number, *column) for number, column in listed if number not in hidden],
        "roles": columns.ROLES.items(),
        "share_roles": columns.SHARE_ROLES.items(),
        "rows": [outcome.describe(match) | {"details": _details(match.entry.details)} for match in matches[:_SHOWN]],
        "faults": outcome.faults[:_SHOWN],
        "changes": sum(bool(match.new or match.details) for match in matches),
    }


def _details(details: dict[str, float | str]) -> dict[str, str]:
    return {columns.ROLES[name]: str(value).removesuffix(".0") for name, value in details.items()}
