from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.clicks import answering, services
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from mlcore import masks
from mlcore.sam.decoder import Prompt
from mlcore.sam.mending import Point
from mlcore.sam.tiles import tile

MOST_POINTS = 64
_FARTHEST = 10**7


class _Numbers(serializers.ListField):
    child = serializers.FloatField()

    def numbers(self, data: Any, count: int, form: str) -> list[float]:
        is_list = isinstance(data, list) and len(data) == count
        if not is_list or not all(isinstance(number, int | float) and abs(number) < _FARTHEST for number in data):
            raise serializers.ValidationError(f"Give {form}, in the frame's pixels.")
        return data


class PointField(_Numbers):
    def to_internal_value(self, data: Any) -> Any:
        x, y, include = self.numbers(data, 3, "[x, y, 1] to include or [x, y, 0] to exclude")
        if include not in (0, 1):
            raise serializers.ValidationError("A point's third number is 1 to include or 0 to exclude.")
        return Point(x, y, bool(include))


class BoxField(_Numbers):
    def to_internal_value(self, data: Any) -> Any:
        left, top, right, bottom = map(round, self.numbers(data, 4, "[left, top, right, bottom]"))
        if left >= right or top >= bottom:
            raise serializers.ValidationError("Right must be greater than left, and bottom greater than top.")
        return left, top, right, bottom


class ClicksSerializer(serializers.Serializer[Any]):
    points = serializers.ListField(
        child=PointField(), max_length=MOST_POINTS, default=list, help_text="[x, y, 1 or 0] each; the newest is last."
    )
    box = BoxField(allow_null=True, default=None, help_text="[left, top, right, bottom] round the object.")
    mask = serializers.CharField(
        allow_null=True, default=None, help_text="The shape as it stands. It changes only near the points."
    )
    label = serializers.IntegerField(  # type: ignore[assignment]
        allow_null=True, default=None, help_text="The shape's label. Without it, SAM's stock decoder answers."
    )
    region = BoxField(allow_null=True, default=None, help_text="The part of the frame that is on screen.")
    most = serializers.IntegerField(min_value=1, max_value=3, default=1, help_text="How many alternatives to give.")


_CLICKS = ClicksSerializer()
"""Shared, since building its fields for each click would take longer than checking them."""


class MasksSerializer(serializers.Serializer[Any]):
    masks = serializers.ListField(child=serializers.CharField(), help_text="COCO `counts` strings, best first.")
    region = BoxField(help_text="The part of the frame that SAM looked at.")


@extend_schema(request=ClicksSerializer, responses={200: MasksSerializer, 202: MasksSerializer})
@api_view(["POST"])
def click(request: Request, pk: int) -> Response:
    """SAM's masks for points or a box. With neither, it only makes the frame or region ready.

    202 means that a worker is embedding it: send the same again in a moment.
    """
    frame, given = answering.target(visitor(request), pk), _CLICKS.run_validation(request.data)
    if given["region"] and (crop := tile(frame.key.crop, given["region"])) != frame.key.crop:
        # Tuning sees only whole fields.
        frame = frame._replace(key=frame.key._replace(crop=crop), tuned=None)
    mask = given["mask"] and masks.decode(given["mask"], *frame.size)
    found = answering.answer(frame, Prompt(given["points"], given["box"], mask, given["label"]), most=given["most"])
    return Response({"masks": found or [], "region": frame.key.crop}, status=202 if found is None else 200)


@extend_schema(request=None, responses={204: None})
@api_view(["POST"])
def stock_decoder(request: Request, slug: str) -> Response:
    """Go back from the live tuned decoder to SAM's stock one, for frames that are handed out from now on."""
    services.use_stock(study=study_for(request, slug, Role.ADMIN), by=visitor(request))
    return Response(status=204)
