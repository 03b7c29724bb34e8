"""Everything that shows a stored result needs the reviewer's role: tracers are blind to lab results."""

from typing import Any

from django.db import transaction
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import api_view, parser_classes
from rest_framework.generics import GenericAPIView
from rest_framework.pagination import PageNumberPagination
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.cases.models import Specimen
from annotate.cases.services.patients import find_patient
from annotate.labs import blinding, listing
from annotate.labs import serializers as shapes
from annotate.labs.classes import class_rule, classify
from annotate.labs.forms import read_upload
from annotate.labs.models import LabResult
from annotate.labs.services import results
from annotate.labs.services.sheets import import_sheet
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role, Study
from annotate.web.api import validated
from mlcore.errors import Refusal
from mlcore.labs.columns import parse_choices
from mlcore.labs.rules import ClassRule

_TAGS = ["lab results"]


class _Pages(PageNumberPagination):
    """Rows that wait for a specimen have no id for a cursor."""

    page_size, page_size_query_param, max_page_size = 100, "limit", 1000


@extend_schema(tags=_TAGS)
class StudyResults(GenericAPIView[Any]):
    pagination_class = _Pages
    filter_backends = ()

    @extend_schema(
        parameters=[OpenApiParameter("waiting", bool), OpenApiParameter("patient", description="Part of a code.")],
        responses=shapes.SpecimenResultSerializer(many=True),
    )
    def get(self, request: Request, slug: str) -> Response:
        """The study's specimens with their current results and classes, and those still waiting."""
        study = study_for(request, slug, Role.REVIEWER)
        waiting = {"true": True, "false": False}.get(request.query_params.get("waiting", "").lower())
        found = listing.specimen_rows(study, waiting=waiting, search=request.query_params.get("patient", ""))
        rows = listing.with_results(study, self.paginate_queryset(found) or [], visitor(request))
        for row in rows:
            row["result"] = row["result"] and shapes.result_data(row["result"], row["verdict"])
        return self.get_paginated_response(shapes.SpecimenResultSerializer(rows, many=True).data)

    @extend_schema(request=shapes.PatientResultInputSerializer, responses={201: shapes.LabResultSerializer})
    @transaction.atomic
    def post(self, request: Request, slug: str) -> Response:
        """Record or correct a result by the patient's code. The specimen is created if it is new."""
        study = study_for(request, slug, Role.REVIEWER)
        given = validated(shapes.PatientResultInputSerializer, request)
        if not (patient := find_patient(study, given["patient"])):
            raise Refusal(f"The study has no patient '{given['patient']}'.")
        specimen = results.specimen_for(patient=patient, procedure=given["procedure"], name=given["specimen"])
        return _record(request, study, specimen, given)


@extend_schema(tags=_TAGS)
class SpecimenResults(GenericAPIView[Any]):
    pagination_class = None
    filter_backends = ()

    def specimen(self, pk: int) -> Specimen:
        rows = Specimen.objects.select_related("procedure__patient__study")
        return fetch(self.request, rows, Role.REVIEWER, via="procedure__patient__study", pk=pk)

    @extend_schema(responses=shapes.LabResultSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Every version of the specimen's result, newest first. 403 until you make or waive your visual call."""
        specimen = self.specimen(pk)
        history = specimen.lab_results.select_related("entered_by").order_by("-pk")
        if history:
            blinding.require_open([specimen], visitor(request))
        return Response([_shown(specimen.procedure.patient.study, result) for result in history])

    @extend_schema(request=shapes.LabResultInputSerializer, responses={201: shapes.LabResultSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Record or correct the specimen's result, from text or from parts."""
        specimen = self.specimen(pk)
        given = validated(shapes.LabResultInputSerializer, request)
        return _record(request, specimen.procedure.patient.study, specimen, given)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Withdraw the specimen's result. It stays in the history."""
        results.withdraw_result(specimen=self.specimen(pk), user=visitor(request))
        return Response(status=204)


@extend_schema(tags=_TAGS, request=shapes.CompositionInputSerializer, responses=shapes.CompositionSerializer)
@api_view(["POST"])
def parse(request: Request) -> Response:
    """Read a report's text, and class it by the default rule. Nothing is stored."""
    composition = shapes.given_composition(validated(shapes.CompositionInputSerializer, request))
    return Response(composition.as_data() | ClassRule().classify(composition).as_data())


@extend_schema(tags=_TAGS, request=shapes.ClassRuleSerializer, responses=shapes.ClassRuleSerializer)
@api_view(["GET", "PUT"])
def rule(request: Request, slug: str) -> Response:
    """The rule that gives each specimen its class. Admins may change it."""
    study = study_for(request, slug, Role.ADMIN if request.method == "PUT" else Role.REVIEWER)
    if request.method == "PUT":
        chosen = ClassRule(**validated(shapes.ClassRuleSerializer, request))
        results.set_rule(study=study, rule=chosen, user=visitor(request))
    return Response(vars(class_rule(study)))


@extend_schema(tags=_TAGS, request=shapes.LabSheetSerializer, responses=shapes.LabSheetOutcomeSerializer)
@api_view(["POST"])
@parser_classes([MultiPartParser])
def sheet(request: Request, slug: str) -> Response:
    """Preview a sheet of results or, with `write`, import it. A sheet that its faults keep out answers 400."""
    study = study_for(request, slug, Role.REVIEWER)
    given = validated(shapes.LabSheetSerializer, request)
    outcome = import_sheet(
        study=study,
        user=visitor(request),
        data=read_upload(given.pop("sheet")),
        dictionary=read_upload(given.pop("dictionary")),
        columns=parse_choices(given.pop("column")),
        **given,
    )
    if given["write"] and not outcome.written:
        return Response({"detail": outcome.obstacle()} | outcome.as_data(), status=400)
    return Response(outcome.as_data())


def _record(request: Request, study: Study, specimen: Specimen, given: dict[str, Any]) -> Response:
    result = results.record_result(
        specimen=specimen,
        user=visitor(request),
        composition=shapes.given_composition(given),
        **{name: given[name] for name in ("text", "lab", "method", "reported_on")},
    )
    return Response(_shown(study, result), status=201)


def _shown(study: Study, result: LabResult) -> Any:
    return shapes.LabResultSerializer(shapes.result_data(result, classify(class_rule(study), result.composition))).data
