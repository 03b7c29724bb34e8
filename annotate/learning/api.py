from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.jobs.api import JobSerializer
from annotate.learning import serializers, services
from annotate.learning.models import ModelVersion, Round, Snapshot
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role
from annotate.web.api import validated


@extend_schema(request=serializers.RetrainSerializer, responses={202: JobSerializer})
@api_view(["POST"])
def retrain(request: Request, slug: str) -> Response:
    """Train on the approved labels. The job's result names the models, and the job that chooses the next round."""
    study = study_for(request, slug, Role.ADMIN)
    job = services.retrain(study=study, by=visitor(request), **validated(serializers.RetrainSerializer, request))
    return Response(JobSerializer(job).data, status=202)


class Models(generics.ListAPIView[ModelVersion]):
    """The study's models, with their scores."""

    queryset = ModelVersion.objects.none()
    serializer_class = serializers.ModelVersionSerializer
    filterset_fields = ["task", "live"]

    def get_queryset(self) -> QuerySet[ModelVersion]:
        study = study_for(self.request, self.kwargs["slug"], Role.REVIEWER)
        return ModelVersion.objects.with_staleness().filter(study=study)


@extend_schema(responses=serializers.ModelVersionSerializer)
@api_view(["GET"])
def model(request: Request, pk: int) -> Response:
    """One model, with its scores and how it was made."""
    version = fetch(request, ModelVersion.objects.with_staleness(), Role.REVIEWER, pk=pk)
    return Response(serializers.ModelVersionSerializer(version).data)


@extend_schema(request=None, responses={204: None})
@api_view(["POST"])
def make_live(request: Request, pk: int) -> Response:
    """Make this model the live one, as when going back to an earlier one."""
    services.make_live(version=fetch(request, ModelVersion.objects.all(), Role.ADMIN, pk=pk), by=visitor(request))
    return Response(status=204)


@extend_schema(responses=serializers.SnapshotSerializer)
@api_view(["GET"])
def snapshot(request: Request, pk: int) -> Response:
    """The revisions and lab results that a retrain used, each with its split."""
    return Response(serializers.SnapshotSerializer(fetch(request, Snapshot.objects.all(), Role.REVIEWER, pk=pk)).data)


class Rounds(generics.ListAPIView[Round]):
    """The study's rounds."""

    queryset = Round.objects.none()
    serializer_class = serializers.RoundSerializer

    def get_queryset(self) -> QuerySet[Round]:
        return study_for(self.request, self.kwargs["slug"], Role.REVIEWER).rounds.all()

    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Choose a new round with the live segmenter. It replaces the frames that nobody has started."""
        job = services.request_round(study=study_for(request, slug, Role.ADMIN), by=visitor(request))
        return Response(JobSerializer(job).data, status=202)


@extend_schema(responses=serializers.RoundDetailSerializer)
@api_view(["GET"])
def round_detail(request: Request, pk: int) -> Response:
    """A round's frames in the order in which tracers get them, with reasons and pre-fills."""
    return Response(serializers.RoundDetailSerializer(fetch(request, Round.objects.all(), Role.REVIEWER, pk=pk)).data)
