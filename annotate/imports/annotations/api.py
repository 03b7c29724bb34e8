from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.imports.annotations import overlays, services, views
from annotate.imports.annotations.models import AnnotationSet, LeftOut, StagedSheet
from annotate.imports.annotations.outcomes import Outcomes
from annotate.jobs.api import JobSerializer
from annotate.studies.access import visitor
from annotate.web.api import validated


class ImportedNameSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(help_text="As the files have it. One that starts with # stands in for a missing name.")
    shapes = serializers.IntegerField(read_only=True)
    label = serializers.CharField(  # type: ignore[assignment]
        required=False, allow_blank=True, help_text='A label, a label to add, "background", or "" to leave it out.'
    )
    complete = serializers.BooleanField(required=False, help_text="Whether every such object was traced.")


class AnnotationSetSerializer(serializers.ModelSerializer[AnnotationSet]):
    names = ImportedNameSerializer(many=True, required=False)
    state = serializers.CharField(read_only=True, help_text="waiting, accepted or discarded")

    class Meta:
        model = AnnotationSet
        read_only_fields = ["batch", "formats", "frames", "empty_frames", "tracings", "unchanged", "labels_added"]
        fields = [*read_only_fields, "state", "names", "flip", "keep_empty"]


class AcceptanceSerializer(serializers.Serializer[Any]):
    approve = serializers.BooleanField(default=False, help_text="As ground truth. Otherwise they go to review.")


class LeftOutSerializer(serializers.ModelSerializer[LeftOut]):
    class Meta:
        model = LeftOut
        fields = ["file", "cause", "frame"]


class StagedSheetSerializer(serializers.ModelSerializer[StagedSheet]):
    overlay = serializers.CharField(source="overlay_url")

    class Meta:
        model = StagedSheet
        fields = ["file", "frame", "overlay"]


class Annotations(generics.GenericAPIView[AnnotationSet]):
    serializer_class = AnnotationSetSerializer

    def get(self, request: Request, batch: int) -> Response:
        """The annotations that came with an import, and the label proposed for each of their names."""
        return Response(AnnotationSetSerializer(views.annotations_for(request, batch)).data)

    def patch(self, request: Request, batch: int) -> Response:
        """Choose labels, flip object maps, or take pictures with no shapes as untraced."""
        annotations = views.annotations_for(request, batch)
        annotations = services.choose(annotations=annotations, **validated(AnnotationSetSerializer, request))
        return Response(AnnotationSetSerializer(annotations).data)

    def delete(self, request: Request, batch: int) -> Response:
        """Discard the annotations. The pictures stay."""
        services.discard(annotations=views.annotations_for(request, batch), user=visitor(request))
        return Response(status=204)


@extend_schema(request=AcceptanceSerializer, responses={202: JobSerializer})
@api_view(["POST"])
def accept(request: Request, batch: int) -> Response:
    """Store the annotations as tracings."""
    annotations = views.annotations_for(request, batch)
    approve = validated(AcceptanceSerializer, request)["approve"]
    job = services.start_accepting(annotations=annotations, approve=approve, user=visitor(request))
    return Response(JobSerializer(job).data, status=202)


class Sheets(generics.ListAPIView[StagedSheet]):
    """The frames that are waiting, each with the address of its overlay."""

    queryset = StagedSheet.objects.none()
    serializer_class = StagedSheetSerializer

    def get_queryset(self) -> QuerySet[StagedSheet]:
        return views.annotations_for(self.request, self.kwargs["batch"]).sheets.defer("shapes")


@extend_schema(responses={(200, "image/jpeg"): bytes})
@api_view(["GET"])
def overlay(request: Request, batch: int, frame: int) -> HttpResponse:
    """A waiting frame with the shapes that accepting would store."""
    annotations = views.annotations_for(request, batch)
    for sheets in services.sheets_by_frame(annotations, [frame]):
        picture = overlays.overlay(sheets[0].frame, Outcomes(annotations).of(sheets))
        return HttpResponse(picture, content_type="image/jpeg")
    raise Http404


class LeftOuts(generics.ListAPIView[LeftOut]):
    """Each thing that was left out, and why."""

    queryset = LeftOut.objects.none()
    serializer_class = LeftOutSerializer

    def get_queryset(self) -> QuerySet[LeftOut]:
        return views.annotations_for(self.request, self.kwargs["batch"]).left_out.all()
