from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.cases.models import Frame
from annotate.reports import browsing
from annotate.reports.serializers import BrowsedFrameSerializer, FrameActionSerializer, StatisticsSerializer
from annotate.reports.statistics import statistics
from annotate.review.serializers import BulkOutcomeSerializer
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from annotate.web.api import validated


class Frames(generics.ListAPIView[Frame]):
    """The study's frames whose blanking is confirmed, each with the tracing that stands for it."""

    queryset = Frame.objects.none()
    serializer_class = BrowsedFrameSerializer
    filterset_class = browsing.FrameFilters

    def filter_queryset(self, queryset: QuerySet[Frame, Any]) -> QuerySet[Frame, Any]:
        self.study = study_for(self.request, self.kwargs["slug"], Role.TRACER)
        frames = browsing.FrameFilters.of(self.request.query_params, self.study, visitor(self.request)).matching()
        return frames.select_related("patient").defer("vector")

    def paginate_queryset(self, queryset: QuerySet[Frame, Any] | Sequence[Any]) -> list[Any] | None:
        page = super().paginate_queryset(queryset)
        browsing.with_tracings(page or [], self.study, visitor(self.request))
        return page


@extend_schema(request=FrameActionSerializer, responses=BulkOutcomeSerializer)
@api_view(["POST"])
def act(request: Request, slug: str) -> Response:
    """Queue, unqueue, reopen or mark unusable several frames. One that is refused does not hold up the others."""
    study = study_for(request, slug, Role.REVIEWER)
    outcome = browsing.act(study=study, reviewer=visitor(request), **validated(FrameActionSerializer, request))
    return Response(BulkOutcomeSerializer(outcome).data)


@extend_schema(responses=StatisticsSerializer)
@api_view(["GET"])
def statistics_of(request: Request, slug: str) -> Response:
    """Progress, class balance and effort. A tracer gets only their own effort, and no lab results."""
    return Response(StatisticsSerializer(statistics(study_for(request, slug, Role.TRACER), visitor(request))).data)
