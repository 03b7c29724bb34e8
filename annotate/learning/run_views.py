"""Pages for starting and watching runs."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.learning import packages, policies, services
from annotate.learning.forms import PolicyForm, RunForm
from annotate.learning.models import ModelVersion, TrainingRun
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role, Study
from annotate.web.charts import Chart, Point, Series
from annotate.web.forms import refusals_on
from mlcore import recipes


def runs_of(study: Study) -> QuerySet[TrainingRun]:
    return TrainingRun.objects.filter(job__study=study).select_related("job__study", "job__started_by").defer("marks")


def runs(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    policy = policies.policy_of(study)
    form = PolicyForm(request.POST or None, initial={"every": policy.every or None})
    if form.is_valid():
        policies.retrain_every(study=study, every=form.cleaned_data["every"] or 0, by=visitor(request))
        messages.success(request, "Saved.")
        return redirect("runs", slug)
    listed = runs_of(study).defer("curves").prefetch_related("models").order_by("-pk")
    context = {
        "study": study,
        "form": form,
        "policy": policy,
        "defaults": [
            (ModelVersion.Task(recipes.recipe(name).task).label, name, packages.readable(settings))
            for name, settings in policies.default_recipes(study).items()
        ],
        "page": Paginator(listed, 20).get_page(request.GET.get("page")),
    }
    return render(request, "learning/runs.html", context)


def new_run(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    defaults = policies.default_recipes(study)
    if (name := (request.POST or request.GET).get("recipe") or next(iter(defaults))) not in recipes.RECIPES:
        raise Http404
    form = RunForm(recipes.recipe(name), request.POST or None, defaults.get(name, {}), study)
    if form.is_valid():
        with refusals_on(form):
            return redirect("run", slug, services.retrain(study=study, by=visitor(request), **form.request()).pk)
    return render(request, "learning/new_run.html", {"study": study, "form": form})


def run(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    shown = get_object_or_404(runs_of(study), pk=pk)
    asked = shown.job.arguments
    varied = recipes.recipe(asked["recipe"]).searched(asked["settings"]) if asked["trials"] else []
    folds = [(name, points) for name, points in shown.curves if name not in recipes.RECIPES]
    context = {
        "study": study,
        "run": shown,
        "job": shown.job,
        "settings": packages.readable(asked["settings"]),
        "measure": asked["folds"] and services.MEASURES[recipes.recipe(asked["recipe"]).judged_as],
        "varied": varied,
        "trials": [
            {**trial, "values": [trial["settings"][each.name] for each in varied], "is_best": trial is shown.best_trial}
            for trial in shown.trials
        ],
        "charts": [
            *([loss_chart("Loss in each fold", folds)] if folds else []),
            *(loss_chart(f"Loss of {curve[0]}", [curve]) for curve in shown.curves if curve[0] in recipes.RECIPES),
        ],
        "versions": ModelVersion.objects.with_staleness().filter(run=shown).select_related("study").order_by("pk"),
    }
    return render(request, "learning/run.html", context)


def loss_chart(title: str, curves: list[tuple[str, list[list[float]]]]) -> Chart:
    series = [Series(name, [Point(step, loss) for step, loss in points]) for name, points in curves]
    return Chart(title, "Step", "Training loss", series, y_range=(0, None))
