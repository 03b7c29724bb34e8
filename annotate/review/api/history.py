from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer, UUIDField

from annotate.review import serializers
from annotate.review.access import frame_for, revision_for
from annotate.review.services import corrections, history
from annotate.studies.access import visitor
from annotate.studies.models import Role
from annotate.tracing.models import Revision
from annotate.tracing.serializers import RevisionSerializer
from annotate.web.api import Pages, validated


class NewestFirst(Pages):
    ordering = "-created_at"


class AgainstSerializer(Serializer[Any]):
    against = UUIDField(default=None, help_text="Another revision of the frame; by default, the last that differs.")


class History(generics.ListAPIView[Revision]):
    """A frame's revisions and the decisions on them, refused saves included. A tracer gets only their own."""

    queryset = Revision.objects.none()
    serializer_class = serializers.StepSerializer
    pagination_class = NewestFirst

    def get_queryset(self) -> QuerySet[Revision]:
        frame, role = frame_for(self.request, self.kwargs["pk"], Role.TRACER)
        return history.steps(frame, visitor(self.request), role)


@extend_schema(parameters=[AgainstSerializer], responses=serializers.ComparisonSerializer)
@api_view(["GET"])
def revision(request: Request, pk: UUID) -> Response:
    """A revision's shapes, and how they differ from another's."""
    after, role = revision_for(request, pk, Role.TRACER)
    given = AgainstSerializer(data=request.query_params)
    given.is_valid(raise_exception=True)
    frame = after.tracing.frame
    comparison = history.compare(frame, after, history.steps(frame, visitor(request), role), **given.validated_data)
    return Response(serializers.ComparisonSerializer(comparison).data)


@extend_schema(request=serializers.RestoreSerializer, responses={201: RevisionSerializer})
@api_view(["POST"])
def restore(request: Request, pk: UUID) -> Response:
    """Copy this revision to the end of its tracing. Nothing is removed from the history."""
    earlier, role = revision_for(request, pk, Role.TRACER)
    given = validated(serializers.RestoreSerializer, request)
    copy = corrections.restore(revision=earlier, user=visitor(request), as_reviewer=role >= Role.REVIEWER, **given)
    return Response(RevisionSerializer(copy).data, status=201)
