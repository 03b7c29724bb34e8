from rest_framework import serializers

from annotate.studies.models import Label


class LabelSerializer(serializers.ModelSerializer[Label]):
    class Meta:
        model = Label
        fields = ["id", "name", "index", "order", "colour", "is_stone", "within"]
        read_only_fields = ["index"]
