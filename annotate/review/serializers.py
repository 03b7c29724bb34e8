from typing import Any

from rest_framework import serializers

from annotate.cases.models import Frame
from annotate.review.models import QueueEntry, Review
from annotate.review.services.bulk import MOST_AT_ONCE
from annotate.tracing.models import Revision, Tracing
from annotate.tracing.serializers import RevisionSerializer, ShapeSerializer


def _name_of(relation: str, if_null: str) -> serializers.CharField:
    return serializers.CharField(source=f"{relation}.username", allow_null=True, help_text=f"Null for {if_null}.")


class PinSerializer(serializers.Serializer[Any]):
    x = serializers.FloatField(help_text="In frame pixels.")
    y = serializers.FloatField()


class ReturnSerializer(serializers.Serializer[Any]):
    comment = serializers.CharField(max_length=2000)
    pin = PinSerializer(allow_null=True, default=None)


class ReviewSerializer(serializers.ModelSerializer[Review]):
    reviewer = _name_of("reviewer", "an import that was approved as it came in")
    pin = PinSerializer(allow_null=True)

    class Meta:
        model = Review
        fields = ["id", "revision", "reviewer", "decision", "comment", "pin", "created_at"]


class ApprovalsSerializer(serializers.Serializer[Any]):
    revisions = serializers.ListField(child=serializers.UUIDField(), min_length=1, max_length=MOST_AT_ONCE)


class BulkOutcomeSerializer(serializers.Serializer[Any]):
    done = serializers.IntegerField()
    refused = serializers.DictField(child=serializers.CharField(), help_text="The reason, by id.")


class RestoreSerializer(serializers.Serializer[Any]):
    base = serializers.UUIDField(help_text="The tracing's latest revision, as you saw it.")


class ListedFrameSerializer(serializers.ModelSerializer[Frame]):
    patient = serializers.CharField(source="patient.code")
    split = serializers.CharField(source="patient.split")
    picture = serializers.CharField(source="picture_url")
    thumbnail = serializers.CharField(source="thumbnail_url")

    class Meta:
        model = Frame
        fields = ["id", "patient", "split", "recording", "time_ms", "width", "height", "crop", "picture", "thumbnail"]


class VersionSerializer(serializers.ModelSerializer[Tracing]):
    tracer = _name_of("tracer", "an import")
    revision = RevisionSerializer(source="head")

    class Meta:
        model = Tracing
        fields = ["id", "tracer", "state", "blind", "submitted_at", "revision"]


class WaitingVersionSerializer(VersionSerializer):
    flags = serializers.ListField(child=serializers.CharField(), help_text="What stops it from being approved.")

    class Meta(VersionSerializer.Meta):
        fields = [*VersionSerializer.Meta.fields, "flags"]


class QueueEntrySerializer(serializers.ModelSerializer[QueueEntry]):
    frame = ListedFrameSerializer()
    tracings = WaitingVersionSerializer(many=True, source="frame.versions")

    class Meta:
        model = QueueEntry
        fields = ["frame", "doubt", "reason", "held_back_until", "tracings"]


class StepSerializer(serializers.ModelSerializer[Revision]):
    author = _name_of("author", "an import")
    is_head = serializers.BooleanField(help_text="Whether it is its tracing's latest version.")
    reviews = ReviewSerializer(many=True)

    class Meta:
        model = Revision
        fields = ["id", "tracing", "base", "author", "outcome", "refused", "is_head", "reviews", "created_at"]


class DifferenceSerializer(serializers.Serializer[Any]):
    label = serializers.IntegerField(source="label.pk")  # type: ignore[assignment]
    before = serializers.IntegerField(help_text="In pixels, like the next three.")
    after = serializers.IntegerField()
    added = serializers.IntegerField()
    removed = serializers.IntegerField()
    dice = serializers.FloatField()


class ComparisonSerializer(serializers.Serializer[Any]):
    shapes = ShapeSerializer(many=True, source="after.shape_data")
    outcome = serializers.CharField(source="after.outcome")
    unusable_reason = serializers.CharField(source="after.unusable_reason")
    complete_labels = serializers.ListField(child=serializers.IntegerField(), source="after.complete_labels")
    against = serializers.UUIDField(source="before.pk", allow_null=True)
    differences = DifferenceSerializer(many=True)
    gained = serializers.CharField(help_text="A mask of the pixels that some label gained.")
    lost = serializers.CharField(help_text="A mask of the pixels that some label lost.")


class MeanSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    mean_dice = serializers.FloatField()
    frames = serializers.IntegerField()


class AgreementSerializer(serializers.Serializer[Any]):
    labels = MeanSerializer(many=True)
    tracers = MeanSerializer(many=True)
    months = MeanSerializer(many=True)
