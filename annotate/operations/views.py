"""Health, for monitors. Anybody may ask, so the answers say nothing about the data."""

from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, JsonResponse

from annotate.jobs.services import unserved_queues


@login_not_required
def live(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"web": True})


@login_not_required
def ready(request: HttpRequest) -> JsonResponse:
    try:
        state = {"database": True, "workers": not unserved_queues()}
    except Error:
        state = {"database": False, "workers": False}
    return JsonResponse(state, status=200 if all(state.values()) else 503)
