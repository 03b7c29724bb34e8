from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.jobs.api import JobSerializer
from annotate.learning.models import Round
from annotate.learning.services import request_round
from annotate.rounds import serializers, services
from annotate.rounds.models import Check
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role
from annotate.web.api import Pages, validated


class Rounds(generics.ListAPIView[Round]):
    """The study's rounds."""

    queryset = Round.objects.none()
    serializer_class = serializers.RoundSerializer

    def get_queryset(self) -> QuerySet[Round]:
        return study_for(self.request, self.kwargs["slug"], Role.REVIEWER).rounds.all()

    @extend_schema(request=serializers.NewRoundSerializer, responses={202: JobSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Choose a new round with the live segmenter. It replaces the frames that nobody has started."""
        study = study_for(request, slug, Role.ADMIN)
        job = request_round(study=study, by=visitor(request), **validated(serializers.NewRoundSerializer, request))
        return Response(JobSerializer(job).data, status=202)


@extend_schema(responses=serializers.RoundDetailSerializer)
@api_view(["GET"])
def round_detail(request: Request, pk: int) -> Response:
    """A round's frames in the order in which tracers get them, with reasons and pre-fills."""
    return Response(serializers.RoundDetailSerializer(fetch(request, Round.objects.all(), Role.REVIEWER, pk=pk)).data)


@extend_schema(responses={(200, "image/png"): OpenApiTypes.BINARY})
@api_view(["GET"])
def uncertainty(request: Request, pk: int) -> HttpResponse:
    """Where the model was unsure of a picked frame: a see-through picture to stretch over the frame's crop."""
    outlook = fetch(request, services.overlays(), Role.REVIEWER, "frame__study", pk=pk)
    return HttpResponse(bytes(outlook.overlay), "image/png", headers={"Cache-Control": "private, no-cache"})


class WorstFirst(Pages):
    ordering = "-surprise"


class Disputes(generics.ListAPIView[Check]):
    """Approved labels that a model which did not learn from them disputes, the most surprising first."""

    queryset = Check.objects.none()
    serializer_class = serializers.DisputeSerializer
    pagination_class = WorstFirst

    def get_queryset(self) -> QuerySet[Check]:
        study = study_for(self.request, self.kwargs["slug"], Role.REVIEWER)
        return services.disputes(study).select_related("revision__tracing")

    @extend_schema(request=None, responses={202: JobSerializer(many=True)})
    def post(self, request: Request, slug: str) -> Response:
        """Check the training patients' labels, each with a model trained without that patient."""
        jobs = services.check_all(study=study_for(request, slug, Role.ADMIN), by=visitor(request))
        return Response(JobSerializer(jobs, many=True).data, status=202)


@extend_schema(request=None, responses={204: None})
@api_view(["POST"])
def settle(request: Request, pk: int, reopen: bool) -> Response:
    """End a dispute: `uphold` keeps the approval, and `reopen` sends the frame back to review."""
    check = fetch(request, Check.objects.all(), Role.REVIEWER, pk=pk)
    services.settle(check=check, reviewer=visitor(request), reopen=reopen)
    return Response(status=204)
