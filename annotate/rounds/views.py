from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotate.cases.models import Frame
from annotate.jobs.models import Job
from annotate.learning.models import Round
from annotate.learning.services import request_round
from annotate.rounds import candidates, services
from annotate.rounds.models import Check
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role, Study
from annotate.tracing.models import Assignment
from annotate.tracing.services.counts import frame_counts
from mlcore import selection
from mlcore.segmentation.pieces import contours

_PICKS_ON_A_PAGE, _DISPUTES_ON_A_PAGE = 60, 12


def round_page(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    shown = get_object_or_404(Round.objects.select_related("model"), study=study, number=number)
    strategy = selection.STRATEGIES.get(shown.strategy)
    return _picks(request, study, shown.assignments.all(), {"round": shown, "strategy": strategy})


def first_frames(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    return _picks(request, study, study.assignments.filter(rank=candidates.STARTING_RANK), {})


def _picks(request: HttpRequest, study: Study, picks: QuerySet[Assignment], more: dict[str, object]) -> HttpResponse:
    picks = services.shown(picks).select_related("frame__patient").defer("frame__vector")
    page = Paginator(picks, _PICKS_ON_A_PAGE).get_page(request.GET.get("page"))
    colours = dict(study.labels.values_list("pk", "colour"))
    outlined = [
        (each, [(colours.get(shape["label"]), _path(shape["mask"], each.frame)) for shape in each.prefill])
        for each in page
    ]
    return render(request, "rounds/round.html", {"study": study, "page": page, "picks": outlined, **more})


def _path(counts: str, frame: Frame) -> str:
    loops = contours(counts, frame.height, frame.width)
    return "".join("M" + " ".join(f"{x},{y}" for x, y in loop) + "Z" for loop in loops)


@require_POST
def new_round(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    request_round(study=study, by=visitor(request), strategy=request.POST.get("strategy", ""))
    return redirect("models", slug)


def disputes(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    found = services.disputes(study).select_related("label", "revision__tracing__frame__patient")
    page = Paginator(found.prefetch_related("revision__shapes"), _DISPUTES_ON_A_PAGE).get_page(request.GET.get("page"))
    cards = []
    for check in page:
        frame = check.revision.tracing.frame
        traced = [_path(each.mask, frame) for each in check.revision.shapes.all() if each.label_id == check.label_id]
        cards.append((check, frame, "".join(traced), _path(check.mask, frame)))
    checkable = services.checkable(study)
    folds = Job.objects.filter(study=study, handler=services.CHECK_FOLD.handler)
    latest = list(folds.order_by("-pk")[: services.FOLDS])[::-1]
    running = [job for job in latest if not job.is_finished]
    context = {
        "study": study,
        "page": page,
        "cards": cards,
        "approved": frame_counts(study)[Frame.Status.APPROVED],
        "checkable": checkable.count(),
        "checked": checkable.filter(Exists(Check.objects.filter(revision=OuterRef("head")))).count(),
        "is_checking": bool(running),
        "jobs": (running or [job for job in latest if job.state == Job.State.FAILED])[:1],
    }
    return render(request, "rounds/disputes.html", context)


@require_POST
def check_labels(request: HttpRequest, slug: str) -> HttpResponse:
    services.check_all(study=study_for(request, slug, Role.ADMIN), by=visitor(request))
    return redirect("disputes", slug)


@require_POST
def settle(request: HttpRequest, pk: int, reopen: bool) -> HttpResponse:
    check = fetch(request, Check.objects.all(), Role.REVIEWER, pk=pk)
    services.settle(check=check, reviewer=visitor(request), reopen=reopen)
    frame = check.revision.tracing.frame_id
    if reopen:
        messages.success(
            request, f"Frame {frame} is reopened. It is left out of training and exports until approved again."
        )
        return redirect(f"{reverse('review', args=[check.study.slug])}?frame={frame}")
    messages.success(request, f"Frame {frame} stays approved.")
    return redirect("disputes", check.study.slug)
