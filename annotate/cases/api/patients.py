from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import ModelSerializer

from annotate.cases import serializers
from annotate.cases.models import Patient, Procedure, Specimen
from annotate.cases.serializers import PatientSerializer, ProcedureSerializer, SpecimenSerializer
from annotate.cases.services.patients import get_patient, rename_patient, save_details
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role
from annotate.web.api import validated

_IN_FULL = {"role": Role.REVIEWER}


class StudyList(ListAPIView[Any]):
    """A list within one study, shown as the visitor's role allows."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.study = study_for(request, kwargs["slug"], Role.TRACER if request.method == "GET" else Role.ADMIN)

    def get_serializer_context(self) -> dict[str, Any]:
        return {"role": self.study.role} if hasattr(self, "study") else {}


class Patients(StudyList):
    """The study's patients, with their procedures and specimens."""

    serializer_class = PatientSerializer
    queryset = Patient.objects.prefetch_related("procedures__specimens")
    filterset_fields = ["code"]

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset.filter(study=self.study))

    @extend_schema(request=serializers.NewPatientSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Get or create the patient with this code."""
        found = get_patient(study=self.study, **validated(serializers.NewPatientSerializer, request))
        return Response(PatientSerializer(found, context=_IN_FULL).data)


@extend_schema(request=serializers.CodeSerializer, responses=PatientSerializer)
@api_view(["GET", "PATCH"])
def patient(request: Request, pk: int) -> Response:
    """A patient. Admins can correct the code; the split never changes."""
    found: Any = fetch(request, Patients.queryset, Role.TRACER if request.method == "GET" else Role.ADMIN, pk=pk)
    if request.method == "PATCH":
        rename_patient(patient=found, user=visitor(request), **validated(serializers.CodeSerializer, request))
    return Response(PatientSerializer(found, context={"role": found.role}).data)


@extend_schema(request=ProcedureSerializer, responses={201: ProcedureSerializer})
@api_view(["POST"])
def add_procedure(request: Request, pk: int) -> Response:
    """Add a procedure to the patient."""
    owner = fetch(request, Patient.objects.all(), Role.REVIEWER, pk=pk)
    return _saved(request, Procedure(patient=owner), ProcedureSerializer)


@extend_schema(request=ProcedureSerializer, responses=ProcedureSerializer)
@api_view(["PATCH"])
def procedure(request: Request, pk: int) -> Response:
    """Change a procedure's name or case data."""
    found = fetch(request, Procedure.objects.all(), Role.REVIEWER, via="patient__study", pk=pk)
    return _saved(request, found, ProcedureSerializer)


@extend_schema(request=SpecimenSerializer, responses={201: SpecimenSerializer})
@api_view(["POST"])
def add_specimen(request: Request, pk: int) -> Response:
    """Add a specimen to the procedure."""
    owner = fetch(request, Procedure.objects.all(), Role.REVIEWER, via="patient__study", pk=pk)
    return _saved(request, Specimen(procedure=owner), SpecimenSerializer)


@extend_schema(request=SpecimenSerializer, responses=SpecimenSerializer)
@api_view(["PATCH"])
def specimen(request: Request, pk: int) -> Response:
    """Change a specimen's name, location, size, weight or density."""
    found = fetch(request, Specimen.objects.all(), Role.REVIEWER, via="procedure__patient__study", pk=pk)
    return _saved(request, found, SpecimenSerializer)


def _saved(request: Request, row: Procedure | Specimen, serializer: type[ModelSerializer[Any]]) -> Response:
    status = 200 if row.pk else 201
    save_details(row=row, user=visitor(request), **validated(serializer, request))
    return Response(serializer(row, context=_IN_FULL).data, status)
