from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from annotate.jobs import services
from annotate.jobs.models import Job, Worker
from annotate.studies.access import fetch, study_for
from annotate.studies.models import Role
from annotate.web.paging import long_page

_UNREMARKABLE = [Job.State.QUEUED, Job.State.RUNNING, Job.State.DONE]


def job_for(request: HttpRequest, pk: int) -> Job:
    """A job's message and result may name files, so they reach only admins and whoever started it."""
    return fetch(request, Job.objects.all(), Role.TRACER if _started(request, pk) else Role.ADMIN, pk=pk)


def _started(request: HttpRequest, pk: int) -> bool:
    return Job.objects.filter(pk=pk, started_by=request.user.pk).exists()


def jobs(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    listed = study.jobs.exclude(queue=Job.Queue.INTERACTIVE, state__in=_UNREMARKABLE).select_related("started_by")
    listed = listed.defer("result", "arguments").order_by("-finished_at", "-pk")
    page = long_page(request, listed, 50, listed.values_list("pk", flat=True))
    workers = {"workers": Worker.objects.alive(), "unserved": services.unserved_queues()}
    return render(request, "jobs/list.html", {"study": study, "page": page, **workers})


def progress(request: HttpRequest, pk: int) -> HttpResponse:
    """What `jobs/progress.html` polls. When the job ends, the page that holds it reloads."""
    job = job_for(request, pk)
    if job.is_finished:
        return HttpResponse(headers={"HX-Refresh": "true"})
    return render(request, "jobs/progress.html", {"job": job})


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    job = job_for(request, pk)
    services.cancel(job)
    return HttpResponse(headers={"HX-Refresh": "true"})
