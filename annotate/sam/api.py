from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.cases.models import Frame
from annotate.sam import services
from annotate.sam.models import Suggestion
from annotate.studies.access import fetch, visitor
from annotate.studies.models import Role
from annotate.tracing.serializers import ShapeSerializer
from annotate.web.api import validated

MOST_CARRIED_SHAPES = 16
MOST_NEIGHBOURS = 10


class PropagateSerializer(serializers.Serializer[Any]):
    shapes = serializers.ListField(child=ShapeSerializer(), min_length=1, max_length=MOST_CARRIED_SHAPES)
    direction = serializers.ChoiceField(["forward", "backward", "both"], default="forward")
    frames = serializers.IntegerField(min_value=1, max_value=MOST_NEIGHBOURS, default=3, help_text="In each direction.")


class PropagationSerializer(serializers.Serializer[Any]):
    job = serializers.IntegerField()
    frames = serializers.ListField(child=serializers.IntegerField())


class SuggestionsSerializer(serializers.Serializer[Any]):
    pending = serializers.BooleanField()
    shapes = ShapeSerializer(many=True)
    failure = serializers.CharField(help_text="Why tracking never reached this frame, or empty.")


@extend_schema(request=PropagateSerializer, responses={202: PropagationSerializer})
@api_view(["POST"])
def propagate(request: Request, pk: int) -> Response:
    """Track shapes to the recording's neighbouring frames. The results are suggestions that only you see."""
    frame, given = fetch(request, Frame.objects.released(), Role.TRACER, pk=pk), validated(PropagateSerializer, request)
    propagation = services.start_propagation(
        frame=frame,
        tracer=visitor(request),
        shapes=given["shapes"],
        before=0 if given["direction"] == "forward" else given["frames"],
        after=0 if given["direction"] == "backward" else given["frames"],
    )
    frames = propagation.suggestions.order_by("frame__time_ms").values_list("frame", flat=True)
    return Response({"job": propagation.job_id, "frames": list(frames)}, status=202)


@extend_schema(methods=["GET"], responses=SuggestionsSerializer)
@extend_schema(methods=["DELETE"], responses={204: None})
@api_view(["GET", "DELETE"])
def suggestions(request: Request, pk: int) -> Response:
    """The shapes that you carried to this frame. To accept them, save them in your tracing and delete them here."""
    frame = fetch(request, Frame.objects.released(), Role.TRACER, pk=pk)
    own = Suggestion.objects.filter(frame=frame, tracer=visitor(request))
    if request.method == "DELETE":
        own.delete()
        return Response(status=204)
    row = own.values_list("shapes", "propagation__job__finished_at", "propagation__job__message").first()
    shapes, ended, message = row or ([], None, "")
    failure = (message or "Tracking was cancelled.") if shapes is None and ended else ""
    return Response({"pending": shapes is None and not ended, "shapes": shapes or [], "failure": failure})
