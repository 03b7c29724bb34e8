from typing import Any

from rest_framework import serializers

from annotate.jobs.api import JobSerializer
from annotate.labs.serializers import LabResultSerializer
from annotate.specimens.models import MapPoint, VisualCall
from annotate.specimens.predictions import RESEARCH_ONLY


def _research_only() -> serializers.CharField:
    return serializers.CharField(default=RESEARCH_ONLY)


def _job(making: str) -> JobSerializer:
    return JobSerializer(allow_null=True, help_text=f"The job that is making {making}. Ask again when it is done.")


class VisualCallInputSerializer(serializers.Serializer[Any]):
    composition = serializers.CharField(max_length=60, help_text="A class of the study's rule.")
    daudon = serializers.CharField(max_length=60, allow_blank=True, default="", help_text="Such as `Ia + IIb`.")


class VisualCallSerializer(serializers.ModelSerializer[VisualCall]):
    user = serializers.CharField(source="user.username")
    daudon = serializers.ListField(child=serializers.CharField())
    blind = serializers.BooleanField(help_text="False if its maker had entered, waived or been shown the answers.")

    class Meta:
        model = VisualCall
        fields = ["id", "specimen", "user", "composition", "daudon", "blind", "created_at"]


class WaivedSerializer(serializers.Serializer[Any]):
    waived = serializers.IntegerField()


class PredictedClassSerializer(serializers.Serializer[Any]):
    likeliest = serializers.CharField()
    confidence = serializers.FloatField()
    is_sure = serializers.BooleanField()
    chances = serializers.DictField(child=serializers.FloatField())


class SightSerializer(serializers.Serializer[Any]):
    frame = serializers.IntegerField()
    mask = serializers.CharField()
    heat = serializers.CharField(help_text="A PNG in base 64, to stretch over the whole frame.")
    alone, so_far = PredictedClassSerializer(), PredictedClassSerializer()


class SpecimenPredictionSerializer(serializers.Serializer[Any]):
    notice = _research_only()
    model = serializers.IntegerField(source="model_id")
    segmenter = serializers.IntegerField(source="segmenter_id", allow_null=True, help_text="Null for traced masks.")
    seen = serializers.BooleanField(help_text="The patient trained or chose one of these models.")
    call = PredictedClassSerializer(allow_null=True, help_text="Null if no frame shows the stone.")
    heat_method = serializers.CharField()
    sights = SightSerializer(many=True)


class NeighbourSerializer(serializers.Serializer[Any]):
    specimen = serializers.IntegerField(source="specimen.pk")
    frame = serializers.IntegerField(source="cover.pk")
    composition = serializers.CharField(help_text="The lab's class.")
    similarity = serializers.FloatField()


class AnswersSerializer(serializers.Serializer[Any]):
    lab_result = LabResultSerializer(allow_null=True)
    calls = VisualCallSerializer(many=True)
    prediction = SpecimenPredictionSerializer(allow_null=True)
    job = _job("the prediction")
    similar = NeighbourSerializer(many=True)
    similar_hidden = serializers.IntegerField(help_text="Closer stones that you have neither called nor waived.")
    others_job = _job("the other specimens' predictions, among which similar stones are sought")


class CallingSerializer(serializers.Serializer[Any]):
    is_open = serializers.BooleanField(help_text="Whether you may see the answers.")
    classes = serializers.ListField(child=serializers.CharField())
    frames = serializers.ListField(child=serializers.IntegerField(), help_text="Frames to make the call from.")
    own_call = VisualCallSerializer(allow_null=True)


class MomentOfAnalysisSerializer(serializers.Serializer[Any]):
    start_ms, end_ms = serializers.IntegerField(), serializers.IntegerField()
    stone_share = serializers.FloatField(help_text="Of the scope's field.")


class VoteSerializer(serializers.Serializer[Any]):
    time_ms = serializers.IntegerField()
    alone, so_far = PredictedClassSerializer(), PredictedClassSerializer()


class AnalysisSerializer(serializers.Serializer[Any]):
    notice = _research_only()
    segmenter = serializers.IntegerField(source="segmenter_id")
    classifier = serializers.IntegerField(source="classifier_id", allow_null=True)
    job = _job("the rest")
    timeline = MomentOfAnalysisSerializer(many=True)
    appearances = MomentOfAnalysisSerializer(many=True, help_text="Stretches with a stone in view.")
    votes = VoteSerializer(many=True, allow_null=True)
    overlay = serializers.CharField(allow_null=True, help_text="The video's address.")


class MapPointSerializer(serializers.ModelSerializer[MapPoint]):
    class Meta:
        model = MapPoint
        fields = ["frame", "specimen", "composition", "x", "y"]


class StoneMapSerializer(serializers.Serializer[Any]):
    points = MapPointSerializer(many=True)
    hidden = serializers.IntegerField(help_text="Points of specimens that you have neither called nor waived.")
    job = _job("the map")


def _agreement(between: str) -> serializers.JSONField:
    return serializers.JSONField(allow_null=True, help_text=f"`share`, `kappa`, `classes` and `confusion`, {between}.")


class ConcordanceSerializer(serializers.Serializer[Any]):
    urologist_lab = _agreement("with the lab in rows")
    model_lab = _agreement("with the lab in rows")
    urologist_model = _agreement("with the model in rows")
    model_against_baselines = serializers.JSONField(help_text="Its accuracy, each baseline's, and its lead over each.")
    same_stones = serializers.JSONField(help_text="On the specimens that have all three answers.")
    by_urologist = serializers.DictField(child=_agreement("against the lab"))
    daudon = serializers.JSONField(allow_null=True, help_text="The share of calls that name one of the lab's types.")
    left_out = serializers.DictField(child=serializers.IntegerField())
    job = _job("predictions that are still missing")
