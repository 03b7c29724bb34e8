from typing import Any

from rest_framework import serializers

from annotate.labs.forms import MOST_ROWS
from annotate.labs.models import LabResult
from mlcore.labs.composition import LAYERS, QUALIFIERS, Composition, Part
from mlcore.labs.reports import MAX_LENGTH
from mlcore.labs.rules import GROUPINGS, Verdict
from mlcore.labs.typed import typed_composition
from mlcore.labs.values import DATE_ORDERS, parse_component


def _text(length: int, **options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=length, allow_blank=True, default="", **options)


class LabPartSerializer(serializers.Serializer[Any]):
    component = serializers.CharField(max_length=80, help_text="A key such as `com`, a synonym, or `other:NAME`.")
    percent = serializers.FloatField(allow_null=True, default=None)
    qualifier = serializers.ChoiceField(list(QUALIFIERS), required=False)
    layer = serializers.ChoiceField(LAYERS, default="whole")


class DaudonSerializer(serializers.Serializer[Any]):
    whole, surface, section = _text(60), _text(60), _text(60)


class CompositionInputSerializer(serializers.Serializer[Any]):
    text = _text(MAX_LENGTH, help_text="The report. It is parsed unless `parts` are given.")
    parts = serializers.ListField(child=LabPartSerializer(), max_length=MOST_ROWS, required=False)
    daudon = DaudonSerializer(required=False)


class LabResultInputSerializer(CompositionInputSerializer):
    lab, method = _text(80), _text(80)
    reported_on = serializers.DateField(allow_null=True, default=None)


class PatientResultInputSerializer(LabResultInputSerializer):
    patient = serializers.CharField(max_length=64, help_text="The study code.")
    procedure = _text(64, help_text="Its name. With none, the patient's only one.")
    specimen = _text(64, help_text="Its name. With none, the procedure's only one.")


class CompositionSerializer(serializers.Serializer[Any]):
    components = serializers.DictField(
        child=serializers.FloatField(allow_null=True), help_text="Percentages of the whole stone."
    )
    parts = LabPartSerializer(many=True)
    daudon = DaudonSerializer()
    no_class_because = serializers.CharField()

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"class": serializers.CharField(allow_null=True)}


class LabResultSerializer(CompositionSerializer):
    id = serializers.IntegerField()
    specimen = serializers.IntegerField(source="specimen_id")
    text, lab, method = serializers.CharField(), serializers.CharField(), serializers.CharField()
    reported_on = serializers.DateField(allow_null=True)
    entered_by = serializers.CharField(allow_null=True)
    entered_at = serializers.DateTimeField()
    superseded_at = serializers.DateTimeField(allow_null=True, help_text="When it was corrected or withdrawn.")


class SpecimenResultSerializer(serializers.Serializer[Any]):
    patient = serializers.CharField()
    procedure = serializers.CharField(allow_null=True)
    specimen = serializers.CharField(allow_null=True)
    specimen_id = serializers.IntegerField(allow_null=True)
    result = LabResultSerializer(allow_null=True)
    hidden = serializers.BooleanField(help_text="It has a result, which waits for your visual call or waiver.")


class ClassRuleSerializer(serializers.Serializer[Any]):
    grouping = serializers.ChoiceField(list(GROUPINGS))
    threshold = serializers.IntegerField(min_value=50, max_value=100, allow_null=True, default=None)


class LabSheetSerializer(serializers.Serializer[Any]):
    sheet = serializers.FileField()
    dictionary = serializers.FileField(default=None, help_text="A REDCap export's data dictionary.")
    column = serializers.ListField(child=serializers.CharField(), default=list, help_text="Each is `HEADING=ROLE`.")
    date_order = serializers.ChoiceField(["", *DATE_ORDERS], default="")
    write = serializers.BooleanField(default=False, help_text="Without it, this is a preview.")
    skip_faults = serializers.BooleanField(default=False, help_text="Import the good rows of a faulty sheet.")


class LabSheetOutcomeSerializer(serializers.Serializer[Any]):
    written = serializers.BooleanField()
    counts = serializers.DictField(child=serializers.IntegerField())
    waiting = serializers.IntegerField(help_text="Rows that have no result yet.")
    columns = serializers.ListField(child=serializers.DictField(), help_text="`heading` and `role`.")
    mapping_fault = serializers.CharField()
    faults = serializers.ListField(child=serializers.DictField(), help_text="`row` and `message`.")
    rows = serializers.ListField(child=serializers.DictField(), help_text="Each row's patient, result and `action`.")


def given_composition(given: dict[str, Any]) -> Composition:
    parts = [
        Part(
            parse_component(part["component"]),
            part["percent"],
            part.get("qualifier", "present" if part["percent"] is None else "exact"),
            part["layer"],
        )
        for part in given.get("parts", ())
    ]
    return typed_composition(given["text"], parts if "parts" in given else None, given.get("daudon", {}))


def result_data(result: LabResult, verdict: Verdict) -> dict[str, Any]:
    return vars(result) | result.composition.as_data() | verdict.as_data() | {"entered_by": result.entered_by}
