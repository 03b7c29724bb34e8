from typing import Any

from rest_framework import serializers

from annotate.cases.models import Footage, Frame, Patient, Procedure, Recorder, Recording, Specimen
from annotate.cases.services.blanking import MOST_BOXES, MOST_POINTS, REACHES
from annotate.studies.models import Role
from mlcore.media import limits
from mlcore.media.choosing import REASONS


class ByRole(serializers.ModelSerializer[Any]):
    """Leaves out the fields that the `role` in the context may not see."""

    least_roles: dict[Role, list[str]] = {}

    def to_representation(self, instance: Any) -> dict[str, Any]:
        data = super().to_representation(instance)
        hidden = {name for role, names in self.least_roles.items() if self.context["role"] < role for name in names}
        return {name: value for name, value in data.items() if name not in hidden}


class SpecimenSerializer(ByRole):
    least_roles = {Role.REVIEWER: [*Specimen.CASE_DATA]}

    class Meta:
        model = Specimen
        fields = ["id", "name", *Specimen.CASE_DATA]


class ProcedureSerializer(ByRole):
    specimens = SpecimenSerializer(many=True, read_only=True)
    least_roles = {Role.REVIEWER: ["site", "age", "bmi"]}

    class Meta:
        model = Procedure
        fields = ["id", "name", "side", "scope", "site", "age", "bmi", "specimens"]


class PatientSerializer(ByRole):
    procedures = ProcedureSerializer(many=True, read_only=True)
    least_roles = {Role.REVIEWER: ["split"]}

    class Meta:
        model = Patient
        fields = ["id", "code", "split", "procedures"]


class CodeSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(max_length=64)


class NewPatientSerializer(CodeSerializer):
    split = serializers.ChoiceField(Patient.Split.choices, required=False, help_text="Left out, it is balanced.")


class RecordingSerializer(ByRole):
    patient = serializers.IntegerField(source="procedure.patient_id")
    least_roles = {Role.ADMIN: ["source_name", "tags", "batch", "recorder", "outdated", "found_outline"]}

    class Meta:
        model = Recording
        fields = [
            *("id", "patient", "procedure", "specimen", "moving", "width", "height", "duration_ms", "radiograph"),
            *("spacing", "magnified", "low_resolution", "outline", "boxes", "confirmed_at"),
            *("source_name", "tags", "batch", "recorder", "outdated", "found_outline"),
        ]


class PlayableRecordingSerializer(RecordingSerializer):
    playback = serializers.SerializerMethodField(help_text="Null for stills, and while the copy is being made.")

    class Meta(RecordingSerializer.Meta):
        fields = [*RecordingSerializer.Meta.fields, "playback"]

    def get_playback(self, recording: Recording) -> str | None:
        return Footage.objects.only("playback").get(pk=recording.pk).playback_url if recording.moving else None


class LinkSerializer(serializers.Serializer[Any]):
    specimen = serializers.IntegerField(allow_null=True)


class StripFrameSerializer(serializers.ModelSerializer[Frame]):
    picture = serializers.CharField(source="picture_url")
    thumbnail = serializers.CharField(source="thumbnail_url")

    class Meta:
        model = Frame
        fields = ["id", "time_ms", "thumbnail", "picture"]


class MomentSerializer(serializers.Serializer[Any]):
    time_ms = serializers.IntegerField(min_value=0, max_value=limits.HOURS * 3_600_000)


class TimesSerializer(serializers.Serializer[Any]):
    times_ms = serializers.ListField(child=serializers.IntegerField())


class PassedOverSerializer(MomentSerializer):
    reason = serializers.ChoiceField(list(REASONS.items()))


def _numbers(count: int) -> serializers.ListField:
    return serializers.ListField(child=serializers.IntegerField(), min_length=count, max_length=count)


class BlankingSerializer(serializers.Serializer[Any]):
    outline = serializers.ListField(
        child=_numbers(2), allow_null=True, max_length=MOST_POINTS, help_text="[x, y] points; null keeps all."
    )
    boxes = serializers.ListField(child=_numbers(4), max_length=MOST_BOXES, help_text="[left, top, right, bottom]")
    reach = serializers.ChoiceField(list(REACHES.items()), default="recording")


class StartedSerializer(serializers.Serializer[Any]):
    job = serializers.IntegerField()


class ConfirmationSerializer(serializers.Serializer[Any]):
    confirmed = serializers.IntegerField(help_text="How many recordings.")


class RecorderSerializer(serializers.ModelSerializer[Recorder]):
    class Meta:
        model = Recorder
        fields = ["id", "name", "width", "height", "outline", "boxes", "created_at"]
        read_only_fields = ["width", "height", "outline", "boxes"]
