from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from annotate.cases.models import Side
from annotate.cases.serializers import MomentSerializer
from annotate.papillae.findings import State
from annotate.papillae.models import MOST_PER_POLE, Papilla, Pole
from annotate.papillae.summaries import Group
from annotate.papillae.tables import LEVELS


def _number(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=MOST_PER_POLE, **options)


class PapillaSerializer(serializers.ModelSerializer[Papilla]):
    patient = serializers.IntegerField(source="procedure.patient_id")
    proposals = serializers.ListField(child=serializers.IntegerField(), help_text="Times in its recording, best first.")
    grades = serializers.DictField(child=serializers.CharField())
    frames = serializers.PrimaryKeyRelatedField[Any](
        source="representatives", many=True, read_only=True, help_text="More than one must be settled."
    )

    class Meta:
        model = Papilla
        fields = ["id", "patient", "procedure", "side", "pole", "number", "recording", "marked_ms"]
        fields += ["proposals", "grades", "frames"]


class MarkSerializer(MomentSerializer):
    side = serializers.ChoiceField(Side.choices)
    pole = serializers.ChoiceField(Pole.choices)
    number = _number(allow_null=True, default=None, help_text="By default, the pole's first free one.")
    not_seen = serializers.BooleanField(default=False, help_text="It is there, but the scope could not show it.")


class ChoiceSerializer(MomentSerializer):
    recording = serializers.IntegerField(min_value=1, max_value=2**62)


class ChangeSerializer(serializers.Serializer[Any]):
    side = serializers.ChoiceField(Side.choices, required=False)
    pole = serializers.ChoiceField(Pole.choices, required=False)
    number = _number(required=False)
    grades = serializers.DictField(
        child=serializers.CharField(allow_blank=True), required=False, help_text="By name. Empty takes a grade away."
    )


class GradeSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    choices = serializers.ListField(child=serializers.CharField())


class GradingSerializer(serializers.Serializer[Any]):
    high_plaque_percent = serializers.FloatField()
    grades = GradeSerializer(many=True, source="attributes")


class TableSerializer(serializers.Serializer[Any]):
    level = serializers.ChoiceField(LEVELS, required=False, help_text="By default, rows of every level.")
    patient = serializers.IntegerField(min_value=1, max_value=2**62, required=False)


class BurdenSerializer(serializers.Serializer[Any]):
    papillae = serializers.IntegerField(help_text="Those on which this kind of lesion was traced.")
    mean_percent = serializers.FloatField()
    pooled_percent = serializers.FloatField()
    count = serializers.IntegerField()
    pixels = serializers.IntegerField()
    papilla_pixels = serializers.IntegerField()
    largest_percent = serializers.FloatField()


class FiguresSerializer(serializers.Serializer[Any]):
    papillae = serializers.IntegerField()
    plaque = BurdenSerializer(allow_null=True)
    plug = BurdenSerializer(allow_null=True)
    high_plaque = serializers.BooleanField(allow_null=True)


class _GroupSerializer(serializers.Serializer[Any]):
    state = serializers.ChoiceField(State.choices)
    measured = FiguresSerializer(allow_null=True, help_text="From approved tracings alone.")
    model_estimate = FiguresSerializer(source="estimated", allow_null=True, help_text="Of papillae with none.")


class PapillaCoverageSerializer(_GroupSerializer):
    id = serializers.IntegerField(source="finding.papilla.pk")
    number = serializers.IntegerField(source="finding.papilla.number")
    grades = serializers.DictField(source="finding.papilla.grades", child=serializers.CharField())
    frame = serializers.IntegerField(source="finding.shown.pk", allow_null=True)
    sizes = serializers.DictField(
        source="finding.measured.sizes",
        child=serializers.ListField(child=serializers.IntegerField()),
        allow_null=True,
        help_text="The pixels of each plaque and plug.",
    )


class PoleCoverageSerializer(_GroupSerializer):
    pole = serializers.CharField()
    repeat = serializers.BooleanField(
        source="is_repeat", allow_null=True, help_text="Another procedure's mapping of it stands for the patient."
    )
    papillae = PapillaCoverageSerializer(source="parts", many=True)


class KidneyCoverageSerializer(_GroupSerializer):
    side = serializers.CharField()
    procedure = serializers.IntegerField(source="procedure.pk")
    poles = PoleCoverageSerializer(source="parts", many=True)


class StoneSerializer(serializers.Serializer[Any]):
    class_name = serializers.CharField(source="name")
    composition = serializers.CharField()
    hidden = serializers.BooleanField(source="is_hidden", help_text="Until you record or waive your visual calls.")


class PatientCoverageSerializer(_GroupSerializer):
    patient = serializers.IntegerField(source="patient.pk")
    code = serializers.CharField(source="patient.code")
    high_plaque_percent = serializers.FloatField(source="threshold")
    lab = serializers.SerializerMethodField()
    kidneys = KidneyCoverageSerializer(source="parts", many=True)

    @extend_schema_field(StoneSerializer(allow_null=True))
    def get_lab(self, group: Group) -> dict[str, Any] | None:
        stone = self.context["stones"].get(group.patient.pk)
        return stone and StoneSerializer(stone).data
