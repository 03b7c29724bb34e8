from typing import Any

from rest_framework import serializers

from annotate.reports.browsing import ACTIONS
from annotate.review.serializers import ListedFrameSerializer, MeanSerializer, VersionSerializer
from annotate.review.services.bulk import MOST_AT_ONCE


class BrowsedFrameSerializer(ListedFrameSerializer):
    tracing = VersionSerializer(
        source="shown", allow_null=True, help_text="The one that has got furthest. A tracer gets only their own."
    )

    class Meta(ListedFrameSerializer.Meta):
        fields = [*ListedFrameSerializer.Meta.fields, "status", "tracing"]


class FrameActionSerializer(serializers.Serializer[Any]):
    action = serializers.ChoiceField(list(ACTIONS))
    frames = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**62), min_length=1, max_length=MOST_AT_ONCE
    )
    reason = serializers.CharField(max_length=200, allow_blank=True, default="", help_text="Why they are unusable.")


class EffortSerializer(serializers.Serializer[Any]):
    frames = serializers.IntegerField(help_text="Submitted.")
    median_seconds = serializers.FloatField(allow_null=True, help_text="Of active time on a frame.")
    median_clicks = serializers.FloatField(allow_null=True)


class WeekSerializer(EffortSerializer):
    week = serializers.DateField(help_text="Its Monday.")


class TracerEffortSerializer(EffortSerializer):
    name = serializers.CharField()
    approved = serializers.IntegerField()
    corrected = serializers.IntegerField(help_text="Of those approved, how many a reviewer changed.")
    returned = serializers.IntegerField(help_text="At least once.")


class LabelCountSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    frames = serializers.IntegerField()
    shapes = serializers.IntegerField()


class CompositionCountSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(allow_null=True, help_text="Null where the study's rule gives no class.")
    specimens = serializers.IntegerField()


class StatisticsSerializer(serializers.Serializer[Any]):
    frames = serializers.DictField(child=serializers.IntegerField(), help_text="By status.")
    patients = serializers.DictField(child=serializers.IntegerField(), help_text="By split.")
    labels = LabelCountSerializer(many=True, help_text="In approved work.")
    compositions = CompositionCountSerializer(many=True, allow_null=True, help_text="Null for a tracer.")
    uncounted = serializers.IntegerField(allow_null=True, help_text="Lab results that wait for your visual call.")
    effort = EffortSerializer()
    weeks = WeekSerializer(many=True)
    tracers = TracerEffortSerializer(many=True)
    practice = MeanSerializer(many=True)
