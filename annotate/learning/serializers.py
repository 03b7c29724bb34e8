from typing import Any

from rest_framework import serializers

from annotate.learning.models import ModelVersion, Snapshot, SnapshotFrame, SnapshotSpecimen
from mlcore import recipes


class RetrainSerializer(serializers.Serializer[None]):
    recipe = serializers.ChoiceField(
        list(recipes.RECIPES), allow_blank=True, default="", help_text="Without one: the defaults, then the next round."
    )
    settings = serializers.DictField(default=dict, help_text="Some of the recipe's. A search leaves these alone.")
    seed = serializers.IntegerField(default=0)
    folds = serializers.IntegerField(default=0, help_text="Cross-validate on this many folds of training patients.")
    trials = serializers.IntegerField(default=0, help_text="Search this many settings, and train with the best.")
    as_default = serializers.BooleanField(default=False, help_text="Later retrains use this recipe and its settings.")


class ModelVersionSerializer(serializers.ModelSerializer[ModelVersion]):
    name = serializers.CharField(source="__str__")
    stale = serializers.BooleanField(help_text="Its lab results, class rule or patients have since changed.")
    scored = serializers.SerializerMethodField(help_text="False with too few patients to score it.")

    class Meta:
        model = ModelVersion
        fields = [
            *("id", "name", "task", "number", "live", "has_been_live", "stale", "verdict", "scored", "scores"),
            *("run", "snapshot", "recipe", "encoder", "settings", "seed", "versions", "seconds", "created_at"),
            *("withdrawn_patients", "scores_withdrawn"),
        ]

    def get_scored(self, version: ModelVersion) -> bool:
        return bool(version.reported_scores)


class SnapshotFrameSerializer(serializers.ModelSerializer[SnapshotFrame]):
    class Meta:
        model = SnapshotFrame
        fields = ["frame", "revision", "split"]


class SnapshotSpecimenSerializer(serializers.ModelSerializer[SnapshotSpecimen]):
    composition = serializers.SerializerMethodField(help_text="Null until you make or waive your visual call.")

    class Meta:
        model = SnapshotSpecimen
        fields = ["result", "composition", "split"]

    def get_composition(self, row: SnapshotSpecimen) -> str | None:
        return row.composition if row.result_id in self.context["open_results"] else None


class SnapshotSerializer(serializers.ModelSerializer[Snapshot]):
    frames = SnapshotFrameSerializer(many=True)
    specimens = SnapshotSpecimenSerializer(many=True)

    class Meta:
        model = Snapshot
        fields = ["id", "class_grouping", "class_threshold", "created_at", "frames", "specimens"]


class WorstFrameSerializer(serializers.Serializer[Any]):
    frame = serializers.IntegerField(source="frame.pk")
    label = serializers.CharField()  # type: ignore[assignment]
    dice = serializers.FloatField()
    traced = serializers.CharField(help_text="COCO's compressed counts.")
    predicted = serializers.CharField()


class AgainstLiveSerializer(serializers.Serializer[Any]):
    live = serializers.IntegerField(source="live.pk")
    frames = serializers.IntegerField()
    labels = serializers.ListField(child=serializers.DictField(), help_text="Both Dices, and the lead's interval.")


class ValidationSerializer(serializers.Serializer[Any]):
    worst = WorstFrameSerializer(many=True)
    against_live = AgainstLiveSerializer(allow_null=True)


class StretchSerializer(serializers.Serializer[Any]):
    labels = serializers.IntegerField(help_text="Approved frames, up to the end of this stretch of tracings.")
    prefilled = serializers.BooleanField()
    frames = serializers.IntegerField()
    clicks = serializers.FloatField(help_text="The median.")
    seconds = serializers.FloatField(help_text="The median.")


class ProgressSerializer(serializers.Serializer[Any]):
    accuracy = serializers.ListField(child=serializers.DictField(), help_text="Scores of the models that were live.")
    effort = StretchSerializer(many=True)
