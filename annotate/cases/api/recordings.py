from typing import Any

from django.shortcuts import get_object_or_404
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.cases import footage, serializers
from annotate.cases.access import recording_for
from annotate.cases.api.patients import StudyList
from annotate.cases.models import Batch, Recorder, Recording
from annotate.cases.serializers import PlayableRecordingSerializer, RecorderSerializer, StripFrameSerializer
from annotate.cases.services import add_frame, blanking, derived
from annotate.cases.services.patients import link_specimen
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role
from annotate.web.api import validated
from mlcore.media.blanking import Blanking


class RecordingFilter(filters.FilterSet):
    patient = filters.NumberFilter("procedure__patient")
    batch = filters.NumberFilter()
    confirmed = filters.BooleanFilter("confirmed_at", "isnull", exclude=True)


class Recordings(StudyList):
    """The study's recordings. Only admins see those whose blanking is unconfirmed, file names and tags."""

    serializer_class = serializers.RecordingSerializer
    queryset = Recording.objects.select_related("procedure")
    filterset_class = RecordingFilter

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset.filter(study=self.study).seen_by(self.study.role))


@extend_schema(request=serializers.LinkSerializer, responses=PlayableRecordingSerializer)
@api_view(["GET", "PATCH"])
def recording(request: Request, pk: int) -> Response:
    """A recording. Admins can link it to a specimen of its procedure."""
    found = recording_for(request, pk, Role.TRACER if request.method == "GET" else Role.ADMIN)
    if request.method == "PATCH":
        chosen = validated(serializers.LinkSerializer, request)["specimen"]
        specimen = None if chosen is None else get_object_or_404(found.procedure.specimens, pk=chosen)
        link_specimen(recording=found, specimen=specimen, user=visitor(request))
    return Response(PlayableRecordingSerializer(found, context={"role": found.role}).data)


@extend_schema(methods=["GET"], responses=StripFrameSerializer(many=True))
@extend_schema(
    methods=["POST"],
    request=serializers.MomentSerializer,
    responses={200: StripFrameSerializer, 201: StripFrameSerializer},
)
@api_view(["GET", "POST"])
def frames(request: Request, pk: int) -> Response:
    """The stored frames by time. POST adds the one on show at a time: 201 if it is new."""
    found = recording_for(request, pk, Role.TRACER)
    if request.method == "GET":
        strip = found.frames.order_by("time_ms").only("recording", "time_ms", "pixel_hash", "levels")
        return Response(StripFrameSerializer(strip, many=True).data)
    before = found.frames.count()
    frame = add_frame(recording=found, **validated(serializers.MomentSerializer, request))
    return Response(StripFrameSerializer(frame).data, 201 if found.frames.count() > before else 200)


@extend_schema(responses=serializers.TimesSerializer)
@api_view(["GET"])
def times(request: Request, pk: int) -> Response:
    """The presentation time of every frame, which the playback copy shares."""
    return Response({"times_ms": footage.times(recording_for(request, pk, Role.TRACER)).tolist()})


@extend_schema(responses=serializers.PassedOverSerializer(many=True))
@api_view(["GET"])
def passed_over(request: Request, pk: int) -> Response:
    """The frames that were looked at and not chosen, with why."""
    found = recording_for(request, pk, Role.TRACER)
    looks = found.footage.passed_over if found.moving else []
    return Response([{"time_ms": time, "reason": reason} for time, reason in looks])


@extend_schema(request=serializers.BlankingSerializer, responses={202: serializers.StartedSerializer})
@api_view(["PUT"])
def adjust_blanking(request: Request, pk: int) -> Response:
    """Set the field and the boxes. The recording is hidden until it has been redone and confirmed again."""
    found = recording_for(request, pk, Role.ADMIN)
    given = validated(serializers.BlankingSerializer, request)
    wanted = Blanking.of(given["outline"], given["boxes"])
    job = blanking.adjust_blanking(recording=found, blanking=wanted, reach=given["reach"], user=visitor(request))
    return Response({"job": job.pk}, 202)


@extend_schema(request=None, responses={202: serializers.StartedSerializer})
@api_view(["POST"])
def resume(request: Request, pk: int) -> Response:
    """Go on redoing the pictures or making the playback copy, after that job failed or was cancelled."""
    return Response({"job": derived.resume(recording_for(request, pk, Role.ADMIN)).pk}, 202)


@extend_schema(request=None, responses=serializers.ConfirmationSerializer)
@api_view(["POST"])
def confirm_recording(request: Request, pk: int) -> Response:
    """Confirm one recording's blanking."""
    rows = Recording.objects.filter(pk=recording_for(request, pk, Role.ADMIN).pk)
    return Response({"confirmed": blanking.confirm_blanking(recordings=rows, user=visitor(request))})


@extend_schema(request=None, responses=serializers.ConfirmationSerializer)
@api_view(["POST"])
def confirm_batch(request: Request, pk: int) -> Response:
    """Confirm the blanking of all that a batch holds now."""
    rows = fetch(request, Batch.objects.all(), Role.ADMIN, pk=pk).recordings.all()
    return Response({"confirmed": blanking.confirm_blanking(recordings=rows, user=visitor(request))})


@extend_schema(request=RecorderSerializer, responses={201: RecorderSerializer})
@api_view(["POST"])
def confirm_recorder(request: Request, pk: int) -> Response:
    """Confirm this recording's blanking for every file with the same screen layout, now and later."""
    found = recording_for(request, pk, Role.ADMIN)
    made = blanking.confirm_recorder(recording=found, user=visitor(request), **validated(RecorderSerializer, request))
    return Response(RecorderSerializer(made).data, 201)


@extend_schema(responses=RecorderSerializer(many=True))
@api_view(["GET"])
def recorders(request: Request, slug: str) -> Response:
    """The recorders whose files need no confirming."""
    return Response(RecorderSerializer(study_for(request, slug, Role.ADMIN).recorders.all(), many=True).data)


@extend_schema(responses={204: None})
@api_view(["DELETE"])
def withdraw_recorder(request: Request, pk: int) -> Response:
    """Have this recorder's later files wait for confirmation again."""
    found = fetch(request, Recorder.objects.all(), Role.ADMIN, pk=pk)
    blanking.withdraw_recorder(recorder=found, user=visitor(request))
    return Response(status=204)
