from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotate.cases.models import Patient
from annotate.learning import packages, progress, results, run_views, services
from annotate.learning.blinding import withhold_tables
from annotate.learning.models import ModelVersion
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from mlcore import recipes
from mlcore.evaluation.intervals import FEWEST_PATIENTS


def models(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    versions = ModelVersion.objects.with_staleness().filter(study=study).select_related("study")
    retrain_job, round_job = (services.last_job(kind, study.pk) for kind in (services.RETRAIN, services.NEXT_ROUND))
    under_way = [run.job for run in run_views.runs_of(study).filter(job__finished_at=None).order_by("pk")]
    jobs = dict.fromkeys([*under_way, retrain_job, round_job]) if study.can_administer else {}
    context = {
        "study": study,
        "live": versions.filter(live=True).order_by("-task"),
        "page": Paginator(versions, 20).get_page(request.GET.get("page")),
        "jobs": [job for job in jobs if job],
        "under_way": under_way,
        "is_training": any(not job.arguments["recipe"] for job in under_way),
        "skipped": retrain_job.result.get("skipped", {}).items() if retrain_job else [],
        "missing": services.missing_labels(study),
        "fewest_patients": FEWEST_PATIENTS,
    }
    return render(request, "learning/models.html", context)


def model(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    version = get_object_or_404(ModelVersion.objects.with_staleness().select_related("trained_by"), study=study, pk=pk)
    withhold_tables([version], visitor(request))
    curves = version.run.curves if version.run else []
    context = {
        "study": study,
        "version": version,
        "recipe": recipes.recipe(version.recipe),
        "splits": [
            (split, version.scores[split], bool(version.main_scores(split)))
            for split in (Patient.Split.TEST, Patient.Split.VALIDATION)
        ],
        "settings": packages.readable_settings(version),
        "used": packages.used(version),
        "fewest_patients": FEWEST_PATIENTS,
        "has_onnx": packages.has_onnx(version),
        "conversion": packages.last_conversion(version) if study.can_administer else None,
        "loss": run_views.loss_chart("Training loss", [curve for curve in curves if curve[0] == version.recipe]),
        **results.of(version.judged_as).context(version),
    }
    return render(request, "learning/model.html", context)


@require_POST
def retrain(request: HttpRequest, slug: str) -> HttpResponse:
    services.retrain(study=study_for(request, slug, Role.ADMIN), by=visitor(request))
    return redirect("models", slug)


@require_POST
def make_live(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    version = get_object_or_404(ModelVersion, study=study_for(request, slug, Role.ADMIN), pk=pk)
    services.make_live(version=version, by=visitor(request))
    messages.success(request, f"{version} is live.")
    return redirect("models", slug)


@require_POST
def convert(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    version = get_object_or_404(ModelVersion, study=study_for(request, slug, Role.ADMIN), pk=pk)
    packages.request_package(version=version, by=visitor(request))
    return redirect(version)


def progress_page(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    accuracy, effort = progress.accuracy(study), progress.effort(study)
    charts = [progress.accuracy_chart(accuracy, task, study) for task in ModelVersion.Task]
    context = {
        "study": study,
        "accuracy": [chart for chart in charts if not chart.is_empty],
        "effort": [progress.effort_chart(effort, measure) for measure in ("clicks", "seconds") if effort],
        "fewest_patients": FEWEST_PATIENTS,
    }
    return render(request, "learning/progress.html", context)
