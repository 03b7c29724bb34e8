from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from annotate.cases.models import Frame
from annotate.jobs.models import Job
from annotate.reports import browsing
from annotate.reports.next_steps import next_steps
from annotate.reports.serializers import FrameActionSerializer
from annotate.reports.statistics import statistics
from annotate.review.services import bulk
from annotate.review.views.queue import announce, approve_chosen
from annotate.studies.access import studies_of, study_for, visitor
from annotate.studies.models import Role, Study
from annotate.tracing.services.counts import frame_counts
from annotate.web.paging import long_page
from mlcore.errors import Refusal

FRAMES_ON_A_PAGE = 60
_JOBS_SHOWN = 5
_FURTHEST_FIRST = ["approved", "unusable", "submitted", "returned", "queued", "new"]


def home(request: HttpRequest) -> HttpResponse:
    """Each study's progress is fetched apart, so that a long list shows at once."""
    studies = list(studies_of(visitor(request)))
    for study in studies:
        study.role = Role(study.role)
    return render(request, "reports/home.html", {"studies": studies})


def glance(request: HttpRequest, slug: str) -> HttpResponse:
    return render(request, "reports/glance.html", _standing(request, study_for(request, slug, Role.TRACER)))


def overview(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.TRACER)
    context = _standing(request, study)
    if study.can_administer:
        running = study.jobs.unfinished().exclude(queue=Job.Queue.INTERACTIVE)
        context["jobs"] = running.defer("arguments", "result").order_by("-state", "pk")[:_JOBS_SHOWN]
    if study.can_review:
        context["models"] = study.models.filter(live=True).select_related("study").order_by("-task")
    return render(request, "reports/overview.html", context)


def dashboard(request: HttpRequest, slug: str) -> HttpResponse:
    """The overview's lower half."""
    study = study_for(request, slug, Role.TRACER)
    figures = statistics(study, visitor(request))
    largest = {
        "label": max((row["frames"] for row in figures["labels"]), default=0),
        "composition": max((row["specimens"] for row in figures["compositions"] or []), default=0),
        "week": max(row["frames"] for row in figures["weeks"]),
    }
    context = {**figures, "study": study, "largest": largest, "patient_count": sum(figures["patients"].values())}
    return render(request, "reports/dashboard.html", context)


def frames(request: HttpRequest, slug: str) -> HttpResponse:
    if request.method == "POST":
        _act(request, study_for(request, slug, Role.REVIEWER))
        return HttpResponseRedirect(request.get_full_path())
    study, user = study_for(request, slug, Role.TRACER), visitor(request)
    filters = browsing.FrameFilters.of(request.GET, study, user)
    matching = filters.matching().select_related("patient").defer("vector")
    page = long_page(request, matching, FRAMES_ON_A_PAGE, filters.ids(user), filters.known_count())
    browsing.with_tracings(page, study, user)
    context = {
        "study": study,
        "filters": filters.form,
        "is_filtered": filters.form.has_changed(),
        "page": page,
        "frames": list(page),
        "is_holding_back": study.can_administer and study.recordings.filter(confirmed_at=None).exists(),
    }
    return render(request, "reports/frames.html", context)


def _act(request: HttpRequest, study: Study) -> None:
    action, chosen = request.POST.get("action", ""), request.POST.getlist("frames")
    if action == "approve":
        # Only tiles that showed a revision awaiting review name one.
        seen = {pk: request.POST.get(f"seen-{pk}") for pk in chosen}
        if revisions := [revision for revision in seen.values() if revision]:
            approve_chosen(request, study, revisions)
        why = "Only a frame with one tracing that awaits review can be approved here."
        announce(request, bulk.Outcome(refused={pk: why for pk, revision in seen.items() if not revision}), "")
        return
    given = FrameActionSerializer(data={"action": action, "frames": chosen, "reason": request.POST.get("reason", "")})
    if not given.is_valid():
        raise Refusal(f"Choose an action and from 1 to {bulk.MOST_AT_ONCE} frames.")
    announce(
        request, browsing.act(study=study, reviewer=visitor(request), **given.validated_data), browsing.ACTIONS[action]
    )


def _standing(request: HttpRequest, study: Study) -> dict[str, Any]:
    counts = frame_counts(study)
    shares, start = [], 0
    for status in _FURTHEST_FIRST:
        shares.append({"status": Frame.Status(status), "start": start, "count": counts[status]})
        start += counts[status]
    steps = next_steps(study, visitor(request), counts)
    return {"study": study, "steps": steps, "shares": shares, "counts": counts, "total": start}
