from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotate.imports import services, uploads
from annotate.imports.models import Import, Outcome, Upload
from annotate.imports.serializers import (
    DeclarationSerializer,
    ImportDetailSerializer,
    ImportSerializer,
    OutcomeSerializer,
    StartSerializer,
)
from annotate.imports.views import import_for
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role
from annotate.web.api import Pages, validated

TUS_VERSION = "1.0.0"
TUS_BODY = "application/offset+octet-stream"


class ByBatch(Pages):
    ordering = "batch_id"


class Imports(generics.ListAPIView[Import]):
    """The study's imports."""

    queryset = Import.objects.none()
    serializer_class = ImportSerializer
    pagination_class = ByBatch

    def get_queryset(self) -> QuerySet[Import]:
        study = study_for(self.request, self.kwargs["slug"], Role.ADMIN)
        return Import.objects.filter(batch__study=study).select_related("batch__study", "job")

    @extend_schema(request=DeclarationSerializer, responses={201: ImportDetailSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Declare the files of an import. Send each to its `url` with tus, then start the import."""
        study = study_for(request, slug, Role.ADMIN)
        declared = uploads.declare(study=study, by=visitor(request), **validated(DeclarationSerializer, request))
        return Response(ImportDetailSerializer(declared).data, status=201)


class OneImport(APIView):
    @extend_schema(responses=ImportDetailSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """An import's state, how much of each file has arrived, and its summary once it is done."""
        return Response(ImportDetailSerializer(import_for(request, pk)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Discard an upload that is unfinished, or whose import has stopped."""
        uploads.discard(import_for(request, pk))
        return Response(status=204)


@extend_schema(request=StartSerializer, responses={202: ImportSerializer})
@api_view(["POST"])
def start(request: Request, pk: int) -> Response:
    """Import the uploaded files. After a refusal, send other choices here: the files need not be sent again."""
    owner = import_for(request, pk)
    started = services.start(owner=owner, by=visitor(request), **validated(StartSerializer, request))
    return Response(ImportSerializer(started).data, status=202)


class Outcomes(generics.ListAPIView[Outcome]):
    """What became of each file of an import."""

    queryset = Outcome.objects.none()
    serializer_class = OutcomeSerializer
    filterset_fields = ["state"]

    def get_queryset(self) -> QuerySet[Outcome]:
        return import_for(self.request, self.kwargs["pk"]).outcomes.select_related("recording__procedure__patient")


class Tus(APIView):
    """The core of the tus protocol, version 1.0.0 (https://tus.io/protocols/resumable-upload)."""

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method == "POST":  # how clients and proxies that lack PATCH send it
            request.method = request.headers.get("X-HTTP-Method-Override", "POST").upper()
        return super().dispatch(request, *args, **kwargs)

    def finalize_response(self, request: Request, response: Response, *args: Any, **kwargs: Any) -> Response:
        response.headers["Tus-Resumable"] = response.headers["Tus-Version"] = TUS_VERSION
        response.headers["Cache-Control"] = "no-store"
        return super().finalize_response(request, response, *args, **kwargs)

    def head(self, request: Request, pk: int) -> Response:
        upload = self._upload(request, pk)
        return Response(headers={"Upload-Offset": str(upload.received), "Upload-Length": str(upload.size)})

    @extend_schema(
        parameters=[
            OpenApiParameter("Tus-Resumable", str, OpenApiParameter.HEADER, required=True, enum=[TUS_VERSION]),
            OpenApiParameter("Upload-Offset", int, OpenApiParameter.HEADER, required=True),
        ],
        request={TUS_BODY: OpenApiTypes.BINARY},
        responses={204: None, 409: None},
    )
    def patch(self, request: Request, pk: int) -> Response:
        """Send a file's bytes from `Upload-Offset` on (tus 1.0.0). After a break, HEAD gives the offset."""
        upload, offset = self._upload(request, pk), request.headers.get("Upload-Offset", "")
        if request.headers.get("Tus-Resumable") != TUS_VERSION:
            return Response({"detail": f"Send the header Tus-Resumable: {TUS_VERSION}."}, status=412)
        if request.content_type != TUS_BODY:
            return Response({"detail": f"Send the bytes as {TUS_BODY}."}, status=415)
        if "Content-Length" not in request.headers:
            return Response({"detail": "Send the header Content-Length."}, status=411)
        if offset != str(upload.received) or not uploads.receive(upload=upload, body=request._request):
            return Response({"detail": "Upload-Offset is not where the upload stands. Ask with HEAD."}, status=409)
        return Response(status=204, headers={"Upload-Offset": str(upload.received)})

    def _upload(self, request: Request, pk: int) -> Upload:
        return fetch(request, Upload.objects.all(), Role.ADMIN, via="owner__batch__study", pk=pk)
