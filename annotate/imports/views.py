from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, F, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from annotate.imports import uploads
from annotate.imports.models import Import, Outcome
from annotate.jobs.models import Job
from annotate.studies.access import fetch, study_for
from annotate.studies.models import Role, Study

_SUGGESTED_PATIENTS = 2000


def import_for(request: HttpRequest, pk: int, **lookup: Study) -> Import:
    rows = Import.objects.select_related("batch__study", "job")
    return fetch(request, rows, Role.ADMIN, via="batch__study", pk=pk, **lookup)


@require_GET
def imports(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    earlier = Import.objects.filter(batch__study=study).select_related("batch__study", "batch__created_by", "job")
    page = Paginator(earlier.order_by("-pk"), 15).get_page(request.GET.get("page"))
    return render(request, "imports/imports.html", {"study": study, "page": page, **_suggestions(study)})


@require_GET
def one_import(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    owner = import_for(request, pk, batch__study=study)
    context = {"study": study, "import": owner}
    if owner.state in ("uploading", "stopped"):
        unfinished = owner.uploads.filter(received__lt=F("size"))
        sent = owner.uploads.aggregate(bytes=Sum("received"), of=Sum("size"), files=Count("pk"))
        more = {"sent": sent, "unfinished": Paginator(unfinished, 8).get_page(1), **_suggestions(study)}
        return render(request, "imports/resume.html", context | more)

    counts = dict(owner.outcomes.order_by().values_list("state").annotate(Count("pk")))
    outcomes = owner.outcomes.select_related("recording__procedure__patient")
    if (shown := request.GET.get("state")) in counts:
        outcomes = outcomes.filter(state=shown)
    return render(
        request,
        "imports/import.html",
        context
        | {
            "counts": [(state, counts[state]) for state in Outcome.State if state in counts],
            "page": Paginator(outcomes, 50).get_page(request.GET.get("page")),
            "unconfirmed": owner.batch.recordings.filter(confirmed_at=None).count(),
            "preparing": study.jobs.unfinished().filter(queue=Job.Queue.MEDIA).first(),
        },
    )


@require_POST
def discard(request: HttpRequest, pk: int) -> HttpResponse:
    owner = import_for(request, pk)
    uploads.discard(owner)
    messages.success(request, "The upload was discarded.")
    return redirect("imports", owner.batch.study.slug)


def _suggestions(study: Study) -> dict[str, object]:
    return {"patients": study.patients.order_by("-pk").values_list("code", flat=True)[:_SUGGESTED_PATIENTS]}
