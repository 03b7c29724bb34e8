from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.jobs.api import JobSerializer
from annotate.learning import policies
from annotate.learning.models import TrainingPolicy, TrainingRun
from annotate.learning.run_views import runs_of
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role
from annotate.web.api import Pages, validated
from mlcore import recipes


class SettingSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    title = serializers.CharField()
    default = serializers.JSONField(help_text="Its type is the setting's.")
    low = serializers.FloatField()
    high = serializers.FloatField()
    choices = serializers.ListField(child=serializers.CharField())
    searched = serializers.BooleanField(help_text="A search varies it, unless it is given.")


class RecipeSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    task = serializers.CharField()
    title = serializers.CharField()
    settings = SettingSerializer(many=True)


class RunSerializer(serializers.ModelSerializer[TrainingRun]):
    job = JobSerializer()
    request = serializers.JSONField(source="job.arguments")
    best_trial = serializers.JSONField(allow_null=True)

    class Meta:
        model = TrainingRun
        fields = ["job", "request", "is_automatic", "best_trial", "baselines"]


class RunDetailSerializer(RunSerializer):
    class Meta(RunSerializer.Meta):
        fields = [*RunSerializer.Meta.fields, "trials", "curves"]


class PolicySerializer(serializers.ModelSerializer[TrainingPolicy]):
    every = serializers.IntegerField(help_text="Approvals between automatic retrains, or 0 for never.")
    recipes = serializers.SerializerMethodField(help_text="What a retrain trains, with settings.")

    class Meta:
        model = TrainingPolicy
        fields = ["every", "approvals", "recipes"]
        read_only_fields = ["approvals"]

    def get_recipes(self, policy: TrainingPolicy) -> dict[str, Any]:
        return policies.default_recipes(policy.study)


@extend_schema(responses=RecipeSerializer(many=True))
@api_view(["GET"])
def recipe_list(request: Request) -> Response:
    """The recipes, with their settings."""
    return Response(RecipeSerializer(recipes.RECIPES.values(), many=True).data)


class _ByJob(Pages):
    ordering = "job_id"


class Runs(generics.ListAPIView[TrainingRun]):
    """The study's retrains, cross-validations and searches."""

    queryset = TrainingRun.objects.none()
    serializer_class = RunSerializer
    pagination_class = _ByJob

    def get_queryset(self) -> QuerySet[TrainingRun]:
        return runs_of(study_for(self.request, self.kwargs["slug"], Role.ADMIN)).defer("curves")


@extend_schema(responses=RunDetailSerializer)
@api_view(["GET"])
def run(request: Request, pk: int) -> Response:
    """A run, by its job's id, with its loss curves and trials so far."""
    return Response(
        RunDetailSerializer(fetch(request, TrainingRun.objects.all(), Role.ADMIN, "job__study", pk=pk)).data
    )


@extend_schema(request=PolicySerializer, responses=PolicySerializer)
@api_view(["GET", "PUT"])
def policy(request: Request, slug: str) -> Response:
    """What a retrain trains, and after how many approvals one starts by itself."""
    study = study_for(request, slug, Role.ADMIN)
    if request.method == "PUT":
        policies.retrain_every(study=study, by=visitor(request), **validated(PolicySerializer, request))
    return Response(PolicySerializer(policies.policy_of(study)).data)
