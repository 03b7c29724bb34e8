from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from annotate.cases.models import Specimen
from annotate.learning.results import composition
from annotate.specimens import charts, concordance, jobs, predictions
from annotate.specimens.models import SpecimenPrediction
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
    shown = [case for case in cases if case.is_open]
    page = Paginator(shown, 50).get_page(request.GET.get("page"))
    specimens = Specimen.objects.select_related("procedure__patient").in_bulk([case.specimen_id for case in page])
    predicted = SpecimenPrediction.objects.select_related("model").defer("sights", "descriptor", "model__scores")
    answers = predicted.in_bulk([case.prediction_id for case in page if case.prediction_id])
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
        "page": page,
        "listed": [
            (case, specimens[case.specimen_id], answers.get(case.prediction_id))
            for case in page
            if case.specimen_id in specimens
        ],
        "hidden": len(cases) - len(shown),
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
