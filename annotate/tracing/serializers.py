from typing import Any

from rest_framework import serializers

from annotate.tracing.models import Revision, Shape


class ShapeSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField(min_value=1, max_value=10**9)
    label = serializers.IntegerField()  # type: ignore[assignment]
    mask = serializers.CharField(help_text="The `counts` string of COCO's compressed run-length encoding.")
    origin = serializers.ChoiceField(Shape.Origin.choices, default=Shape.Origin.HAND)
    view = serializers.ChoiceField(Shape.View.choices, allow_blank=True, default="")
    specimen = serializers.IntegerField(allow_null=True, default=None)


class RevisionSerializer(serializers.ModelSerializer[Revision]):
    shapes = ShapeSerializer(many=True, source="shape_data")

    class Meta:
        model = Revision
        fields = ["id", "base", "outcome", "unusable_reason", "complete_labels", "shapes", "created_at"]
