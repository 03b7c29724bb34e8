"""The editor's three calls, for a reviewer who corrects somebody's tracing."""

from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.editor.serializers import (
    ConflictSerializer,
    SavedSerializer,
    SaveSerializer,
    SubmitSerializer,
    TaskSerializer,
)
from annotate.review.access import tracing_to_correct
from annotate.review.services import corrections
from annotate.studies.access import visitor
from annotate.tracing.models import Tracing
from annotate.tracing.serializers import RevisionSerializer
from annotate.web.api import validated


@extend_schema(request=None, responses=TaskSerializer)
@api_view(["POST"])
def begin(request: Request, pk: int) -> Response:
    """Start to correct a submitted tracing, or come back to your unfinished correction."""
    tracing = tracing_to_correct(request, pk)
    revision = RevisionSerializer(corrections.begin(tracing=tracing, reviewer=visitor(request))).data
    own = {"state": Tracing.State.DRAFT, "revision": revision, "prefill": [], "blind": False}
    return Response({**TaskSerializer(tracing).data, **own})


@extend_schema(request=SaveSerializer, responses={201: SavedSerializer, 409: ConflictSerializer})
@api_view(["POST"])
def save(request: Request, pk: int) -> Response:
    """Save an edit of your correction; `submit` approves it too. On a stale base, 409 returns both versions."""
    tracing, reviewer, given = tracing_to_correct(request, pk), visitor(request), validated(SaveSerializer, request)
    content = SaveSerializer.content(given)
    with transaction.atomic():
        revision = corrections.save(
            tracing=tracing, reviewer=reviewer, base=given["base"], content=content, revision_id=given["id"]
        )
        # A repeat that arrives after the frame was reopened must not approve it again.
        if given["submit"] and not revision.refused and not revision.reviews.exists():
            corrections.approve(tracing=tracing, reviewer=reviewer, revision=revision.pk)
    if not revision.refused:
        return Response({"id": revision.pk}, status=201)
    if tracing.state == Tracing.State.SUBMITTED:
        both = {"current": corrections.latest(tracing, reviewer), "state": Tracing.State.DRAFT}
    else:
        both = {"current": tracing.head, "state": Tracing.State.SUPERSEDED if tracing.is_open else tracing.state}
    return Response(ConflictSerializer({"yours": revision, **both}).data, status=409)


@extend_schema(request=SubmitSerializer, responses={204: None})
@api_view(["POST"])
def approve(request: Request, pk: int) -> Response:
    """Approve your correction. The tracer's revision stays in the history."""
    tracing = tracing_to_correct(request, pk)
    corrections.approve(tracing=tracing, reviewer=visitor(request), **validated(SubmitSerializer, request))
    return Response(status=204)
