from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts import audit
from annotate.cases.access import recording_for
from annotate.cases.models import Patient
from annotate.cases.serving import file_view
from annotate.labs.case_columns import Cases
from annotate.papillae import cohort, grading, serializers, services, tables
from annotate.papillae.access import papilla_for
from annotate.papillae.models import Papilla
from annotate.papillae.serializers import PapillaSerializer, PatientCoverageSerializer
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role
from annotate.web.api import Pages, validated
from mlcore.errors import Refusal


class Papillae(ListAPIView[Papilla]):
    """The study's marked papillae."""

    serializer_class = PapillaSerializer
    queryset = Papilla.objects.select_related("procedure").prefetch_related("representatives")
    filterset_fields = ["procedure__patient__code", "side", "pole"]

    def filter_queryset(self, queryset: Any) -> Any:
        study = study_for(self.request, self.kwargs["slug"], Role.TRACER)
        return super().filter_queryset(queryset.filter(procedure__patient__study=study))


class _FewerPages(Pages):
    page_size, max_page_size = 25, 200


class Cohort(ListAPIView[Patient]):
    """The coverage of each patient who has a marked papilla."""

    serializer_class = PatientCoverageSerializer
    queryset = Patient.objects.none()
    pagination_class = _FewerPages

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        study = study_for(request, kwargs["slug"], Role.REVIEWER)
        patients = cohort.patients_of(study, self.paginate_queryset(cohort.mapped(study)))
        context = {"stones": cohort.stones_of(study, patients, visitor(request))}
        return self.get_paginated_response(PatientCoverageSerializer(patients, many=True, context=context).data)


@extend_schema(responses=PatientCoverageSerializer)
@api_view(["GET"])
def coverage(request: Request, pk: int) -> Response:
    """One patient's coverage, by kidney, pole and papilla."""
    patient = fetch(request, Patient.objects.select_related("study"), Role.REVIEWER, pk=pk)
    if not (found := cohort.patients_of(patient.study, [patient])):
        raise Refusal("No papilla of this patient is marked.")
    context = {"stones": cohort.stones_of(patient.study, found, visitor(request))}
    return Response(PatientCoverageSerializer(found[0], context=context).data)


@file_view("text/csv", parameters=[serializers.TableSerializer])
def table(request: Request, slug: str) -> HttpResponse:
    """Coverage as CSV, with the lab results that are open to you."""
    study, asked = study_for(request, slug, Role.REVIEWER), serializers.TableSerializer(data=request.query_params)
    asked.is_valid(raise_exception=True)
    level, patient = asked.validated_data.get("level"), asked.validated_data.get("patient")
    patients = cohort.patients_of(study, [get_object_or_404(study.patients, pk=patient)] if patient else None)
    stones = cohort.stones_of(study, patients, visitor(request))
    cases = Cases(study, source_names=False, among=[each.patient for each in patients])
    headers = {"Content-Disposition": f'attachment; filename="{study.slug}-{level or "all"}-coverage.csv"'}
    response: Any = HttpResponse(content_type="text/csv; charset=utf-8", headers=headers)
    tables.write(response, study, patients, cases, levels=[level] if level else tables.LEVELS, stones=stones)
    audit.record("downloaded coverage of", study, by=visitor(request), study_id=study.pk)
    return response


@extend_schema(request=serializers.MarkSerializer, responses={201: PapillaSerializer})
@api_view(["POST"])
def mark(request: Request, pk: int) -> Response:
    """Mark the papilla that is in view at a moment. A video's gets proposals, and a still represents it at once."""
    recording = recording_for(request, pk, Role.TRACER)
    made = services.mark(recording=recording, user=visitor(request), **validated(serializers.MarkSerializer, request))
    return Response(PapillaSerializer(made).data, status=201)


@extend_schema(methods=["GET"], responses=PapillaSerializer)
@extend_schema(methods=["PATCH"], request=serializers.ChangeSerializer, responses=PapillaSerializer)
@extend_schema(methods=["DELETE"], responses={204: None})
@api_view(["GET", "PATCH", "DELETE"])
def papilla(request: Request, pk: int) -> Response:
    """Read, move, grade or remove a papilla. Its frames and tracings outlive it."""
    found = papilla_for(request, pk)
    if request.method == "DELETE":
        services.remove(papilla=found, user=visitor(request), role=found.role)
        return Response(status=204)
    if request.method == "PATCH":
        given = validated(serializers.ChangeSerializer, request)
        services.change(papilla=found, user=visitor(request), role=found.role, **given)
    return Response(PapillaSerializer(found).data)


@extend_schema(request=serializers.ChoiceSerializer, responses=PapillaSerializer)
@api_view(["POST"])
def choose(request: Request, pk: int) -> Response:
    """Choose its representative frame, which goes to the tracing queue with the live segmenter's pre-fill."""
    found, given = papilla_for(request, pk), validated(serializers.ChoiceSerializer, request)
    given["recording"] = recording_for(request, given["recording"], Role.TRACER)
    services.choose(papilla=found, user=visitor(request), role=found.role, **given)
    return Response(PapillaSerializer(found).data)


@extend_schema(request=serializers.GradingSerializer, responses=serializers.GradingSerializer)
@api_view(["GET", "PUT"])
def settings(request: Request, slug: str) -> Response:
    """The study's grades and its high-plaque threshold."""
    study = study_for(request, slug, Role.ADMIN if request.method == "PUT" else Role.TRACER)
    if request.method == "PUT":
        given = validated(serializers.GradingSerializer, request)
        grading.configure(study=study, grades=given.pop("attributes"), user=visitor(request), **given)
    return Response(serializers.GradingSerializer(study).data)
