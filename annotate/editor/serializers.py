from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from annotate.cases.models import Frame, Specimen
from annotate.review.models import Review
from annotate.review.services.comments import comments_for
from annotate.rounds.services import findings
from annotate.studies.serializers import LabelSerializer
from annotate.tracing.models import Revision, Tracing
from annotate.tracing.serializers import RevisionSerializer, ShapeSerializer
from annotate.tracing.services.revisions import MOST_SHAPES, Content

MOST_MS_PER_SAVE = 7 * 24 * 3_600_000
"""Time adds up while saves cannot be sent, and must never be why an edit is refused."""


class NextSerializer(serializers.Serializer[Any]):
    besides = serializers.ListField(
        child=serializers.IntegerField(), default=list, max_length=20, help_text="Frames that you have open."
    )


class SubmitSerializer(serializers.Serializer[Any]):
    revision = serializers.UUIDField()


class SaveSerializer(serializers.Serializer[Any]):
    shapes = serializers.ListField(child=ShapeSerializer(), max_length=MOST_SHAPES)
    outcome = serializers.ChoiceField(Revision.Outcome.choices, default=Revision.Outcome.TRACED)
    unusable_reason = serializers.CharField(max_length=200, allow_blank=True, default="")
    complete_labels = serializers.ListField(
        child=serializers.IntegerField(),
        help_text="The labels that the tracer was offered; by default, all.",
        default=None,
    )
    id = serializers.UUIDField(default=None, help_text="Sending the same id again stores nothing new.")
    base = serializers.UUIDField(allow_null=True, help_text="The revision that this one builds on.")
    active_ms = serializers.IntegerField(min_value=0, max_value=MOST_MS_PER_SAVE, default=0)
    clicks = serializers.IntegerField(min_value=0, max_value=100_000, default=0)
    submit = serializers.BooleanField(default=False, help_text="Send it to review in the same step.")

    @staticmethod
    def content(given: dict[str, Any]) -> Content:
        return Content(given["shapes"], given["outcome"], given["unusable_reason"], given["complete_labels"])


class SavedSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()


class ConflictSerializer(serializers.Serializer[Any]):
    yours = RevisionSerializer()
    current = RevisionSerializer(allow_null=True)
    state = serializers.CharField()


class SpecimenChoiceSerializer(serializers.ModelSerializer[Specimen]):
    class Meta:
        model = Specimen
        fields = ["id", "name"]


class TaskFrameSerializer(serializers.ModelSerializer[Frame]):
    patient = serializers.CharField(source="patient.code")
    picture = serializers.CharField(source="picture_url")
    levels = serializers.CharField(source="levels_url", allow_null=True, help_text="A radiograph's 16-bit PNG.")
    equalised = serializers.SerializerMethodField(help_text="A radiograph after CLAHE.")
    radiograph = serializers.BooleanField(source="recording.radiograph")
    spacing = serializers.JSONField(source="recording.spacing", help_text="Millimetres a pixel, across and down.")
    magnified = serializers.BooleanField(source="recording.magnified", help_text="The spacing is the detector's.")
    moving = serializers.BooleanField(source="recording.moving")
    stacked = serializers.SerializerMethodField(help_text="Whether it is one of a file's several still pictures.")
    specimen = serializers.IntegerField(
        source="recording.specimen_id", allow_null=True, help_text="The specimen of stones that name none."
    )
    specimens = SpecimenChoiceSerializer(many=True, source="recording.procedure.specimens")
    papilla = serializers.CharField(
        source="representative.papilla", allow_null=True, help_text="The one it represents."
    )

    class Meta:
        model = Frame
        fields = ["id", "width", "height", "crop", "picture", "patient", "recording", "moving", "time_ms"]
        fields += ["stacked", "specimen", "specimens", "levels", "equalised", "radiograph", "spacing", "magnified"]
        fields += ["papilla"]

    def get_equalised(self, frame: Frame) -> str | None:
        return frame.equalised_url if frame.recording.radiograph else None

    def get_stacked(self, frame: Frame) -> bool:
        return not frame.recording.moving and frame.recording.frames.exclude(pk=frame.pk).exists()


class CommentSerializer(serializers.ModelSerializer[Review]):
    class Meta:
        model = Review
        fields = ["comment", "pin", "created_at"]


class CandidateSerializer(serializers.Serializer[Any]):
    box = serializers.ListField(child=serializers.IntegerField(), help_text="[left, top, right, bottom]")
    confidence = serializers.FloatField()


class FindingsSerializer(serializers.Serializer[Any]):
    heat = serializers.CharField(help_text="A PNG to stretch over the frame, as a data URL.")
    candidates = CandidateSerializer(many=True)


class TaskSerializer(serializers.ModelSerializer[Tracing]):
    """All that the editor needs for one frame."""

    frame = TaskFrameSerializer()
    labels = LabelSerializer(many=True, source="study.labels")
    revision = RevisionSerializer(source="head", allow_null=True)
    prefill = ShapeSerializer(many=True)
    comments = serializers.SerializerMethodField()
    findings = serializers.SerializerMethodField()

    class Meta:
        model = Tracing
        fields = ["id", "state", "practice", "blind", "frame", "labels", "revision", "prefill", "comments", "findings"]

    @extend_schema_field(FindingsSerializer(allow_null=True))
    def get_findings(self, tracing: Tracing) -> dict[str, Any] | None:
        is_unaided = tracing.blind or tracing.scorable or tracing.practice
        return findings(tracing.frame) if tracing.frame.recording.radiograph and not is_unaided else None

    @extend_schema_field(CommentSerializer(many=True))
    def get_comments(self, tracing: Tracing) -> list[dict[str, Any]]:
        return list(CommentSerializer(comments_for(tracing), many=True).data)


class ScoreSerializer(serializers.Serializer[Any]):
    dice = serializers.FloatField()
    labels = serializers.DictField(child=serializers.FloatField(), help_text="Dice by label name.")
    approved = ShapeSerializer(many=True)
