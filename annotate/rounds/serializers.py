from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from annotate.learning.models import Round
from annotate.rounds import services
from annotate.rounds.models import Check
from annotate.tracing.models import Assignment
from mlcore import selection


class NewRoundSerializer(serializers.Serializer[None]):
    strategy = serializers.ChoiceField(
        [(name, strategy.title) for name, strategy in selection.STRATEGIES.items()],
        allow_blank=True,
        default="",
        help_text="Without one: the last round's. Later rounds keep it.",
    )


class RoundSerializer(serializers.ModelSerializer[Round]):
    class Meta:
        model = Round
        fields = ["id", "number", "model", "strategy", "scored", "created_at"]


class PickSerializer(serializers.ModelSerializer[Assignment]):
    overlay = serializers.SerializerMethodField(help_text="None on blind and scoring frames.")

    class Meta:
        model = Assignment
        fields = ["frame", "reason", "at_random", "blind", "prefill", "done", "overlay"]

    def get_overlay(self, pick: Assignment) -> str | None:
        return reverse("api:uncertainty", args=[pick.frame_id]) if getattr(pick, "has_overlay", False) else None


class RoundDetailSerializer(RoundSerializer):
    frames = serializers.SerializerMethodField()

    class Meta(RoundSerializer.Meta):
        fields = [*RoundSerializer.Meta.fields, "frames"]

    @extend_schema_field(PickSerializer(many=True))
    def get_frames(self, shown: Round) -> object:
        return PickSerializer(services.shown(shown.assignments.all()), many=True).data


class DisputeSerializer(serializers.ModelSerializer[Check]):
    frame = serializers.IntegerField(source="revision.tracing.frame_id")

    class Meta:
        model = Check
        fields = ["id", "frame", "revision", "label", "dice", "surprise", "judge", "mask", "checked_at"]
