from django.db import transaction
from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.cases.models import Frame
from annotate.editor.serializers import (
    ConflictSerializer,
    NextSerializer,
    SavedSerializer,
    SaveSerializer,
    ScoreSerializer,
    SubmitSerializer,
    TaskSerializer,
)
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role
from annotate.tracing.models import Tracing
from annotate.tracing.services import finishing, practice, queue, revisions
from annotate.web.api import validated
from annotate.web.errors import Gone
from mlcore.errors import Refusal


def _own(request: Request, pk: int) -> Tracing:
    try:
        return fetch(request, Tracing.objects.all(), Role.TRACER, pk=pk, tracer=request.user)
    except Http404:
        if Tracing.objects.filter(pk=pk).exists():
            raise
        raise Gone from None


def _task(tracing: Tracing | None) -> Response:
    if tracing is None:
        return Response(status=204)
    frames = Frame.objects.select_related("patient", "recording__procedure", "representative__papilla")
    tracing.frame = frames.defer("vector").get(pk=tracing.frame_id)
    return Response(TaskSerializer(tracing).data)


@extend_schema(request=NextSerializer, responses={200: TaskSerializer, 204: None})
@api_view(["POST"])
def next_frame(request: Request, slug: str) -> Response:
    """Lease the next frame to trace. 204 means that none is left."""
    study = study_for(request, slug, Role.TRACER)
    return _task(queue.take_next(study=study, tracer=visitor(request), **validated(NextSerializer, request)))


@extend_schema(request=None, responses=TaskSerializer)
@api_view(["POST"])
def open_frame(request: Request, pk: int) -> Response:
    """Lease a frame of your own choice, or come back to your tracing of it."""
    frame = fetch(request, Frame.objects.released(), Role.TRACER, pk=pk)
    return _task(queue.open_frame(frame=frame, tracer=visitor(request)))


@extend_schema(request=SaveSerializer, responses={201: SavedSerializer, 409: ConflictSerializer})
@api_view(["POST"])
def save(request: Request, pk: int) -> Response:
    """Save the whole frame. On a stale base, both versions are kept and returned with 409."""
    tracing, given = _own(request, pk), validated(SaveSerializer, request)
    with transaction.atomic():
        revision = revisions.save(
            tracing=tracing,
            author=visitor(request),
            base=given["base"],
            content=SaveSerializer.content(given),
            revision_id=given["id"],
            active_ms=given["active_ms"],
            clicks=given["clicks"],
        )
        # A repeat that arrives after a reviewer has returned the frame must not submit it again.
        is_unsubmitted = tracing.submitted_at is None or tracing.submitted_at < revision.created_at
        if given["submit"] and tracing.head_id == revision.pk and is_unsubmitted:
            finishing.submit(tracing=tracing, revision=revision.pk)
    if revision.refused:
        both = {"yours": revision, "current": tracing.head, "state": tracing.state}
        return Response(ConflictSerializer(both).data, status=409)
    return Response({"id": revision.pk}, status=201)


@extend_schema(request=SubmitSerializer, responses={204: None})
@api_view(["POST"])
def submit(request: Request, pk: int) -> Response:
    """Send the tracing to review."""
    finishing.submit(tracing=_own(request, pk), **validated(SubmitSerializer, request))
    return Response(status=204)


@extend_schema(request=None, responses={204: None})
@api_view(["POST"])
def skip(request: Request, pk: int) -> Response:
    """Leave the frame to other tracers."""
    finishing.skip(tracing=_own(request, pk))
    return Response(status=204)


@extend_schema(request=None, responses={204: None, 409: None})
@api_view(["POST"])
def renew(request: Request, pk: int) -> Response:
    """Extend the lease. 409 means that you no longer hold the frame; you can still save and submit."""
    return Response(status=204 if queue.renew(tracing=_own(request, pk), tracer=visitor(request)) else 409)


@extend_schema(request=None, responses={204: None})
@api_view(["POST"])
def release(request: Request, pk: int) -> Response:
    """End the lease on a frame that you have not drawn on."""
    queue.release(tracing=_own(request, pk))
    return Response(status=204)


@extend_schema(request=None, responses={204: None})
@api_view(["POST"])
def take_back(request: Request, pk: int) -> Response:
    """Take a submitted tracing out of the review queue, to change it."""
    finishing.take_back(tracing=_own(request, pk))
    return Response(status=204)


@extend_schema(responses=TaskSerializer)
@api_view(["GET"])
def task(request: Request, pk: int) -> Response:
    """Your tracing with its frame, as the editor shows it."""
    return _task(_own(request, pk))


@extend_schema(request=None, responses={200: TaskSerializer, 204: None})
@api_view(["POST"])
def next_practice(request: Request, slug: str) -> Response:
    """Start practice on an approved frame. 204 means that none is left."""
    return _task(practice.take_next(study=study_for(request, slug, Role.TRACER), tracer=visitor(request)))


@extend_schema(responses=ScoreSerializer)
@api_view(["GET"])
def score(request: Request, pk: int) -> Response:
    """How a submitted practice tracing compares with the approved one."""
    tracing = _own(request, pk)
    if tracing.state != Tracing.State.PRACTISED or tracing.head is None:
        raise Refusal("Only submitted practice has a score.")
    return Response(ScoreSerializer(practice.score(revision=tracing.head)).data)
