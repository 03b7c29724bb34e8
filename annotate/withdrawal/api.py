from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotate.cases.models import Patient
from annotate.jobs.api import JobSerializer
from annotate.studies.access import fetch, visitor
from annotate.studies.models import Role
from annotate.web.api import validated
from annotate.withdrawal import services


class HoldingsSerializer(serializers.Serializer[Any]):
    recordings = serializers.IntegerField()
    frames = serializers.IntegerField()
    revisions = serializers.IntegerField()
    lab_results = serializers.IntegerField()
    exports = serializers.IntegerField(help_text="All that the study has stored.")
    uploads = serializers.IntegerField(help_text="Those not yet imported, unless they are for another patient.")
    models = serializers.ListField(child=serializers.CharField(), help_text="They stay, and are marked.")


class ConfirmationSerializer(serializers.Serializer[Any]):
    confirmation = serializers.CharField(max_length=64, help_text="The patient's code.")


class Withdrawal(APIView):
    @extend_schema(responses=HoldingsSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """What withdrawing the patient would remove."""
        patient = fetch(request, Patient.objects.all(), Role.ADMIN, pk=pk)
        return Response(HoldingsSerializer(services.holdings(patient)).data)

    @extend_schema(request=ConfirmationSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Withdraw the patient, for good. Their rows go at once, and the job deletes their files."""
        patient = fetch(request, Patient.objects.all(), Role.ADMIN, pk=pk)
        _, job = services.withdraw(patient=patient, by=visitor(request), **validated(ConfirmationSerializer, request))
        return Response(JobSerializer(job).data, status=202)
