from typing import Any

from django.db.models import QuerySet
from django.http import FileResponse, HttpResponse, HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.jobs.api import JobSerializer
from annotate.labs.blinding import open_to
from annotate.learning import packages, progress, serializers, services
from annotate.learning.blinding import withhold_tables
from annotate.learning.models import ModelVersion, Snapshot
from annotate.learning.results import segmentation
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role
from annotate.web.api import validated


@extend_schema(request=serializers.RetrainSerializer, responses={202: JobSerializer})
@api_view(["POST"])
def retrain(request: Request, slug: str) -> Response:
    """Start a run. The job's result names the models, and the job that chooses the next round."""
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

    def paginate_queryset(self, queryset: Any) -> Any:
        page = super().paginate_queryset(queryset)
        withhold_tables(page or [], visitor(self.request))
        return page


@extend_schema(responses=serializers.ModelVersionSerializer)
@api_view(["GET"])
def model(request: Request, pk: int) -> Response:
    """One model, with its scores and how it was made."""
    version = fetch(request, ModelVersion.objects.with_staleness(), Role.REVIEWER, pk=pk)
    withhold_tables([version], visitor(request))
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
    found = fetch(request, Snapshot.objects.all(), Role.REVIEWER, pk=pk)
    shown = found.specimens.filter(result__specimen__in=open_to(visitor(request))).values_list("result", flat=True)
    return Response(serializers.SnapshotSerializer(found, context={"open_results": set(shown)}).data)


@extend_schema(responses=serializers.ValidationSerializer)
@api_view(["GET"])
def validation(request: Request, pk: int) -> Response:
    """A segmenter's worst validation frames, and its Dice beside the live one's on the same frames."""
    version = fetch(request, ModelVersion.objects.filter(task=ModelVersion.Task.SEGMENTATION), Role.REVIEWER, pk=pk)
    found = {"worst": segmentation.worst(version), "against_live": segmentation.against_live(version)}
    return Response(serializers.ValidationSerializer(found).data)


@extend_schema(responses={(200, "text/markdown"): str})
@api_view(["GET"])
def card(request: Request, pk: int) -> HttpResponse:
    """The model card, which holds no identifiers."""
    text = packages.card(fetch(request, ModelVersion.objects.all(), Role.REVIEWER, pk=pk))
    headers = {"Content-Disposition": "attachment; filename=model-card.md"}
    return HttpResponse(text, "text/markdown; charset=utf-8", headers=headers)


@extend_schema(methods=["GET"], responses={(200, "application/zip"): bytes})
@extend_schema(methods=["POST"], request=None, responses={202: JobSerializer})
@api_view(["GET", "POST"])
def download(request: Request, pk: int) -> HttpResponseBase:
    """POST converts the model to ONNX, and GET then gives it in a zip with its card. A classifier needs no POST."""
    version, user = fetch(request, ModelVersion.objects.all(), Role.ADMIN, pk=pk), visitor(request)
    if request.method == "POST":
        return Response(JobSerializer(packages.request_package(version=version, by=user)).data, status=202)
    package = packages.open_package(version=version, by=user)
    response = FileResponse(package, as_attachment=True, filename=packages.file_name(version))
    response.block_size = 2**20
    return response


@extend_schema(responses=serializers.ProgressSerializer)
@api_view(["GET"])
def study_progress(request: Request, slug: str) -> Response:
    """Accuracy, and clicks and seconds per frame, against the labels spent."""
    study = study_for(request, slug, Role.REVIEWER)
    found = {"accuracy": progress.accuracy(study), "effort": progress.effort(study)}
    return Response(serializers.ProgressSerializer(found).data)
