from typing import Any

from rest_framework import serializers

from annotate.studies.models import Label, Membership, Protocol, Role, Study


class LabelSerializer(serializers.ModelSerializer[Label]):
    class Meta:
        model = Label
        fields = ["id", "name", "index", "order", "colour", "is_stone", "within"]
        read_only_fields = ["index"]


class NewLabelSerializer(serializers.ModelSerializer[Label]):
    class Meta:
        model = Label
        fields = ["name", "is_stone", "within"]


class StudySerializer(serializers.ModelSerializer[Study]):
    labels = LabelSerializer(many=True, read_only=True)
    role = serializers.ChoiceField(Role.choices, read_only=True)

    class Meta:
        model = Study
        fields = ["slug", "name", "modality", "synthetic", "encoder", "allow_self_review", "double_read_percent"]
        fields += ["role", "labels"]
        read_only_fields = ["slug", "synthetic"]


class MemberSerializer(serializers.ModelSerializer[Membership]):
    username = serializers.CharField(source="user.username", read_only=True)

    class Meta:
        model = Membership
        fields = ["id", "username", "role"]


class InvitationSerializer(serializers.Serializer[Any]):
    role = serializers.ChoiceField(Role.choices, write_only=True)
    link = serializers.URLField(read_only=True)


class ProtocolSerializer(serializers.ModelSerializer[Protocol]):
    class Meta:
        model = Protocol
        fields = ["version", "text", "created_at"]
        read_only_fields = ["version"]
