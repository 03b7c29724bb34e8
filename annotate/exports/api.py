from typing import Any

from django.db.models import QuerySet
from django.http import FileResponse
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request

from annotate.exports import services, views
from annotate.exports.models import Export
from annotate.jobs.api import JobSerializer
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role, Study


class ExportSerializer(serializers.ModelSerializer[Export]):
    job = JobSerializer(read_only=True)
    source_names = serializers.BooleanField(default=False, help_text="Keep names that can identify patients.")

    class Meta:
        model = Export
        fields = ["id", "format", "source_names", "job", "size", "created_at"]
        read_only_fields = ["size"]


class Exports(generics.ListCreateAPIView[Export]):
    """The study's exports. A new one can be downloaded once its job is done."""

    queryset = Export.objects.none()
    serializer_class = ExportSerializer
    study: Study

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.study = study_for(request, kwargs["slug"], Role.ADMIN)

    def get_queryset(self) -> QuerySet[Export]:
        return self.study.exports.select_related("job").defer("frames")

    def perform_create(self, serializer: serializers.BaseSerializer[Export]) -> None:
        user = visitor(self.request)
        serializer.instance = services.start_export(study=self.study, user=user, **serializer.validated_data)


class OneExport(generics.RetrieveDestroyAPIView[Export]):
    """An export. Its job's result has its counts and what the format could not hold."""

    serializer_class = ExportSerializer

    def get_object(self) -> Export:
        return views.export_for(self.request, self.kwargs["pk"])

    def perform_destroy(self, instance: Export) -> None:
        services.remove(Export.objects.filter(pk=instance.pk))


@extend_schema(responses={(200, "application/zip"): bytes})
@api_view(["GET"])
def download(request: Request, pk: int) -> FileResponse:
    """The export as a zip."""
    return views.download(request, pk)
