from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.cases.models import Patient
from annotate.cases.serializers import PatientSerializer
from annotate.merging.services import merge_patients
from annotate.studies.access import fetch, visitor
from annotate.studies.models import Role
from annotate.web.api import validated


class MergeSerializer(serializers.Serializer[Any]):
    into = serializers.IntegerField(help_text="The id of the patient with the right code.")


@extend_schema(request=MergeSerializer, responses=PatientSerializer)
@api_view(["POST"])
def merge(request: Request, pk: int) -> Response:
    """Merge this patient, whose code was mistyped, into another."""
    mistyped = fetch(request, Patient.objects.all(), Role.ADMIN, pk=pk)
    into = get_object_or_404(mistyped.study.patients, pk=validated(MergeSerializer, request)["into"])
    merged = merge_patients(mistyped=mistyped, into=into, user=visitor(request))
    return Response(PatientSerializer(merged, context={"role": Role.ADMIN}).data)
