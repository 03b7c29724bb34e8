from django.urls import reverse
from rest_framework import serializers

from annotate.imports.models import CHOICES, Import, Outcome, Upload
from mlcore.datasets import limits


class UploadSerializer(serializers.ModelSerializer[Upload]):
    name = serializers.CharField(trim_whitespace=False, help_text="With its folders, such as `set/images/a.png`.")
    modified = serializers.IntegerField(
        default=0, min_value=-(2**53), max_value=2**53, help_text="Any time stamp by which to know the file again."
    )
    url = serializers.SerializerMethodField()

    class Meta:
        model = Upload
        fields = ["name", "size", "modified", "received", "url"]
        read_only_fields = ["received"]

    def get_url(self, upload: Upload) -> str:
        return reverse("api:upload", args=[upload.pk])


class DeclarationSerializer(serializers.ModelSerializer[Import]):
    files = serializers.ListSerializer[Upload](child=UploadSerializer(), max_length=limits.MOST_FILES)

    class Meta:
        model = Import
        fields = [*CHOICES, "files"]


class StartSerializer(serializers.ModelSerializer[Import]):
    without_unfinished = serializers.BooleanField(default=False, help_text="Leave out files that have not arrived.")

    class Meta:
        model = Import
        fields = [*CHOICES, "without_unfinished"]


class ImportSerializer(serializers.ModelSerializer[Import]):
    id = serializers.IntegerField(source="pk", help_text="Also the id of the batch.")
    state = serializers.CharField(help_text="uploading, importing, stopped, unfinished (a command's) or done.")
    url = serializers.SerializerMethodField()
    page = serializers.CharField(source="get_absolute_url")

    class Meta:
        model = Import
        fields = ["id", "title", "state", *CHOICES, "job", "summary", "url", "page"]

    def get_url(self, owner: Import) -> str:
        return reverse("api:import", args=[owner.pk])


class ImportDetailSerializer(ImportSerializer):
    uploads = UploadSerializer(many=True)

    class Meta(ImportSerializer.Meta):
        fields = [*ImportSerializer.Meta.fields, "uploads"]


class OutcomeSerializer(serializers.ModelSerializer[Outcome]):
    patient = serializers.CharField(source="recording.procedure.patient.code", allow_null=True)

    class Meta:
        model = Outcome
        fields = ["name", "state", "cause", "patient", "recording", "frames"]
