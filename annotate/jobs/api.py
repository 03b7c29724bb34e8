from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.jobs import services
from annotate.jobs.models import Job
from annotate.jobs.views import job_for
from annotate.studies.access import study_for
from annotate.studies.models import Role


class JobSerializer(serializers.ModelSerializer[Job]):
    class Meta:
        model = Job
        fields = ["id", "title", "state", "done", "total", "message", "result", "created_at", "finished_at"]


class Jobs(generics.ListAPIView[Job]):
    """The study's background jobs."""

    queryset = Job.objects.none()
    serializer_class = JobSerializer
    filterset_fields = ["state", "queue"]

    def get_queryset(self) -> QuerySet[Job]:
        return study_for(self.request, self.kwargs["slug"], Role.ADMIN).jobs.all()


@extend_schema(responses=JobSerializer)
@api_view(["GET"])
def job(request: Request, pk: int) -> Response:
    """A job's progress, and its result once it is done."""
    return Response(JobSerializer(job_for(request, pk)).data)


@extend_schema(request=None, responses={204: None})
@api_view(["POST"])
def cancel(request: Request, pk: int) -> Response:
    """Stop a job."""
    services.cancel(job_for(request, pk))
    return Response(status=204)
