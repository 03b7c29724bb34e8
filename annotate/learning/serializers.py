from rest_framework import serializers

from annotate.learning.models import ModelVersion, Round, Snapshot, SnapshotFrame, SnapshotSpecimen
from annotate.tracing.models import Assignment
from mlcore import recipes


class RetrainSerializer(serializers.Serializer[None]):
    recipe = serializers.ChoiceField(
        list(recipes.RECIPES), allow_blank=True, default="", help_text="Without one: the defaults, then the next round."
    )


class ModelVersionSerializer(serializers.ModelSerializer[ModelVersion]):
    name = serializers.CharField(source="__str__")
    stale = serializers.BooleanField(help_text="Its lab results, class rule or patients have since changed.")
    scored = serializers.SerializerMethodField(help_text="False with too few patients to score it.")

    class Meta:
        model = ModelVersion
        fields = [
            *("id", "name", "task", "number", "live", "stale", "verdict", "scored", "scores"),
            *("snapshot", "recipe", "encoder", "settings", "seed", "versions", "seconds", "created_at"),
        ]

    def get_scored(self, version: ModelVersion) -> bool:
        return bool(version.reported_scores)


class SnapshotFrameSerializer(serializers.ModelSerializer[SnapshotFrame]):
    class Meta:
        model = SnapshotFrame
        fields = ["frame", "revision", "split"]


class SnapshotSpecimenSerializer(serializers.ModelSerializer[SnapshotSpecimen]):
    class Meta:
        model = SnapshotSpecimen
        fields = ["result", "composition", "split"]


class SnapshotSerializer(serializers.ModelSerializer[Snapshot]):
    frames = SnapshotFrameSerializer(many=True)
    specimens = SnapshotSpecimenSerializer(many=True)

    class Meta:
        model = Snapshot
        fields = ["id", "class_grouping", "class_threshold", "created_at", "frames", "specimens"]


class RoundSerializer(serializers.ModelSerializer[Round]):
    class Meta:
        model = Round
        fields = ["id", "number", "model", "strategy", "scored", "created_at"]


class PickSerializer(serializers.ModelSerializer[Assignment]):
    class Meta:
        model = Assignment
        fields = ["frame", "reason", "at_random", "blind", "prefill", "done"]


class RoundDetailSerializer(RoundSerializer):
    frames = PickSerializer(source="assignments", many=True)

    class Meta(RoundSerializer.Meta):
        fields = [*RoundSerializer.Meta.fields, "frames"]
