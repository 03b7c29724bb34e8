from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotate.cases.models import Frame, Patient
from annotate.learning import packages, results, services
from annotate.learning.models import ModelVersion, Round
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from mlcore import recipes
from mlcore.evaluation.intervals import FEWEST_PATIENTS
from mlcore.segmentation.pieces import contours

_ROUNDS_LISTED = 8


def models(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    versions = ModelVersion.objects.with_staleness().filter(study=study).select_related("study")
    retrain_job, round_job = (services.last_job(kind, study.pk) for kind in (services.RETRAIN, services.NEXT_ROUND))
    counts = {"size": Count("assignments"), "finished": Count("assignments", filter=Q(assignments__done=True))}
    context = {
        "study": study,
        "live": versions.filter(live=True).order_by("-task"),
        "page": Paginator(versions, 20).get_page(request.GET.get("page")),
        "rounds": study.rounds.select_related("model").annotate(**counts).order_by("-number")[:_ROUNDS_LISTED],
        "jobs": [job for job in (retrain_job, round_job) if job and study.can_administer],
        "is_training": retrain_job and not retrain_job.is_finished,
        "skipped": retrain_job.result.get("skipped", {}).values() if retrain_job else [],
        "missing": services.missing_labels(study),
        "fewest_patients": FEWEST_PATIENTS,
    }
    return render(request, "learning/models.html", context)


def model(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    version = get_object_or_404(ModelVersion.objects.with_staleness().select_related("trained_by"), study=study, pk=pk)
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
        **results.of(version.task).context(version),
    }
    return render(request, "learning/model.html", context)


def round_page(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    shown = get_object_or_404(Round.objects.select_related("model"), study=study, number=number)
    colours = dict(study.labels.values_list("pk", "colour"))
    assignments = shown.assignments.filter(frame__recording__confirmed_at__isnull=False)
    picks = [
        (each, [(colours[shape["label"]], _path(shape["mask"], each.frame)) for shape in each.prefill])
        for each in assignments.select_related("frame__patient").defer("frame__vector")
    ]
    return render(request, "learning/round.html", {"study": study, "round": shown, "picks": picks})


def _path(counts: str, frame: Frame) -> str:
    loops = contours(counts, frame.height, frame.width)
    return "".join("M" + " ".join(f"{x},{y}" for x, y in loop) + "Z" for loop in loops)


@require_POST
def retrain(request: HttpRequest, slug: str) -> HttpResponse:
    services.retrain(study=study_for(request, slug, Role.ADMIN), by=visitor(request))
    return redirect("models", slug)


@require_POST
def new_round(request: HttpRequest, slug: str) -> HttpResponse:
    services.request_round(study=study_for(request, slug, Role.ADMIN), by=visitor(request))
    return redirect("models", slug)


@require_POST
def make_live(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    version = get_object_or_404(ModelVersion, study=study_for(request, slug, Role.ADMIN), pk=pk)
    services.make_live(version=version, by=visitor(request))
    messages.success(request, f"{version} is live.")
    return redirect("models", slug)
