from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from annotate.learning.results import composition
from annotate.specimens import charts, concordance, jobs, predictions
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from mlcore import recipes
from mlcore.evaluation.intervals import FEWEST_PATIENTS

_PAIRS = {
    "urologist_lab": ("Urologist and lab", "Lab", "Urologist"),
    "model_lab": ("Model and lab", "Lab", "Model"),
    "urologist_model": ("Urologist and model", "Model", "Urologist"),
}


def concordance_page(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    cases, left_out = concordance.cases_of(study, visitor(request))
    figures = concordance.figures(cases)
    compared = [case for case in cases if case.calls or case.model]
    shown = [case for case in compared if case.is_open]
    scores = {"model_lab": composition.headline(figures["model_against_baselines"])}
    pairs = [
        {"title": title, "rows": rows, "columns": columns, "found": figures[key], "score": scores.get(key)}
        | {"matrix": figures[key] and composition.matrix(figures[key])}
        for key, (title, rows, columns) in _PAIRS.items()
    ]
    context = {
        "study": study,
        "figures": figures,
        "pairs": pairs,
        "on_same_stones": composition.headline(figures["same_stones"]["model_against_baselines"]),
        "left_out": left_out,
        "page": Paginator(shown, 50).get_page(request.GET.get("page")),
        "hidden": len(compared) - len(shown),
        "job": predictions.catch_up(study),
        "fewest_patients": FEWEST_PATIENTS,
    }
    return render(request, "specimens/concordance.html", context)


def stone_map(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    """A part of the classifier's page."""
    study = study_for(request, slug, Role.REVIEWER)
    version = get_object_or_404(study.models, task=recipes.COMPOSITION, pk=pk)
    points, hidden, job = predictions.map_of(version, visitor(request))
    colouring = asked if (asked := request.GET.get("colour", "")) in charts.COLOURINGS else "class"
    context = {"study": study, "version": version, "hidden": hidden, "job": job, "colouring": colouring}
    context |= {"colourings": list(charts.COLOURINGS), "chart": charts.stone_map(points, slug, colouring)}
    return render(request, "specimens/map.html", context)


def job(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    """What `specimens/job.html` polls, and posts to for another try."""
    study = study_for(request, slug, Role.REVIEWER)
    found = get_object_or_404(study.jobs, handler__in=jobs.KINDS, pk=pk)
    if request.method == "POST":
        found = jobs.again(found)
    elif found.state == found.State.DONE:
        # Sliced work goes on in the next job, and the page is reloaded only after the last.
        found = jobs.successor(found) or found
    if found.state == found.State.DONE:
        return HttpResponse(headers={"HX-Refresh": "true"})
    return render(request, "specimens/job.html", {"study": study, "job": found})
