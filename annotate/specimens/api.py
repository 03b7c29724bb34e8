from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts import audit
from annotate.cases import serving
from annotate.cases.access import recording_for
from annotate.jobs.api import JobSerializer
from annotate.labs import blinding
from annotate.labs.serializers import result_data
from annotate.learning.models import ModelVersion
from annotate.specimens import analyses, calls, concordance, listing, predictions
from annotate.specimens import serializers as shapes
from annotate.specimens.access import analysis_for, specimen_for
from annotate.specimens.models import VisualCall
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role
from annotate.web.api import validated
from mlcore import recipes

_TAGS = ["specimens"]


@extend_schema(tags=_TAGS, methods=["GET"], responses=shapes.CallingSerializer)
@extend_schema(
    tags=_TAGS, methods=["POST"], request=shapes.VisualCallInputSerializer, responses={201: shapes.VisualCallSerializer}
)
@api_view(["GET", "POST"])
def call(request: Request, pk: int) -> Response:
    """Your visual call on a specimen. Recording it is final, and opens the specimen's answers to you."""
    specimen, user = specimen_for(request, pk), visitor(request)
    if request.method == "POST":
        made = calls.record_call(specimen=specimen, user=user, **validated(shapes.VisualCallInputSerializer, request))
        return Response(shapes.VisualCallSerializer(made).data, status=201)
    found = {
        "is_open": blinding.is_open(specimen, user),
        "classes": calls.classes_of(specimen.procedure.patient.study),
        "frames": [frame.pk for frame in listing.pictures(specimen)],
        "own_call": VisualCall.objects.with_blindness().filter(specimen=specimen, user=user).first(),
    }
    return Response(shapes.CallingSerializer(found).data)


@extend_schema(tags=_TAGS, request=None, responses={204: None})
@api_view(["POST"])
def waive(request: Request, pk: int) -> Response:
    """Open the specimen's answers to you without a call. A later call of yours is not blind."""
    calls.waive(specimen=specimen_for(request, pk), user=visitor(request))
    return Response(status=204)


@extend_schema(tags=_TAGS, operation_id="specimens_waive_all", request=None, responses=shapes.WaivedSerializer)
@api_view(["POST"])
def waive_all(request: Request, slug: str) -> Response:
    """Waive your call on every specimen that the study has now."""
    return Response({"waived": calls.waive_all(study=study_for(request, slug, Role.REVIEWER), user=visitor(request))})


@extend_schema(tags=_TAGS, responses=shapes.AnswersSerializer)
@api_view(["GET"])
def answers(request: Request, pk: int) -> Response:
    """The lab result, the calls, the live model's prediction and similar stones. 403 until you call or waive."""
    found = listing.answers(specimen_for(request, pk), visitor(request))
    found["lab_result"] = found["result"] and result_data(found["result"], found["verdict"])
    return Response(shapes.AnswersSerializer(found).data)


@extend_schema(tags=_TAGS, methods=["GET"], responses=shapes.AnalysisSerializer)
@extend_schema(tags=_TAGS, methods=["POST"], request=None, responses={202: JobSerializer})
@api_view(["GET", "POST"])
def analysis(request: Request, pk: int) -> Response:
    """Run the live models over a whole video, or read what they found. It is finished when `job` is null."""
    if request.method == "POST":
        job = analyses.analyse(recording=recording_for(request, pk, Role.REVIEWER), user=visitor(request))
        return Response(JobSerializer(job).data, status=202)
    found = analysis_for(request, pk)
    timeline = analyses.moments(found)
    more: dict[str, Any] = {"timeline": timeline, "appearances": analyses.appearances(timeline)}
    more |= {"job": analyses.job_of(found), "overlay": reverse("overlay", args=[pk]) if found.video else None}
    return Response(shapes.AnalysisSerializer(vars(found) | more).data)


@serving.file_view("video/mp4")
def overlay(request: Request, pk: int) -> HttpResponseBase:
    """The blanked, silent video with the models' outlines and vote drawn on it. Range requests work."""
    return serving.in_ranges(request, str(analysis_for(request, pk).video), "video/mp4", {"Cache-Control": "no-store"})


@extend_schema(tags=_TAGS, responses=shapes.ConcordanceSerializer)
@api_view(["GET"])
def concordance_of(request: Request, slug: str) -> Response:
    """How often blind visual calls, models that never saw the patient, and the lab agree."""
    study = study_for(request, slug, Role.REVIEWER)
    cases, left_out = concordance.cases_of(study, visitor(request))
    found = concordance.figures(cases) | {"left_out": left_out, "job": predictions.catch_up(study)}
    return Response(shapes.ConcordanceSerializer(found).data)


@extend_schema(tags=_TAGS, responses=shapes.StoneMapSerializer)
@api_view(["GET"])
def stone_map(request: Request, pk: int) -> Response:
    """A classifier's UMAP of the stones in its snapshot, with a point for each frame."""
    version = fetch(request, ModelVersion.objects.filter(task=recipes.COMPOSITION), Role.REVIEWER, pk=pk)
    points, hidden, job = predictions.map_of(version, visitor(request))
    return Response(shapes.StoneMapSerializer({"points": points, "hidden": hidden, "job": job}).data)


@serving.file_view("text/csv")
def concordance_table(request: Request, slug: str) -> HttpResponse:
    """The specimens compared, as CSV. Those that are hidden from you are left out."""
    study = study_for(request, slug, Role.REVIEWER)
    disposition = {"Content-Disposition": f'attachment; filename="{slug}-concordance.csv"'}
    response: Any = HttpResponse(content_type="text/csv; charset=utf-8", headers=disposition)
    concordance.write_table(response, study, visitor(request))
    audit.record("downloaded concordance of", study, by=visitor(request), study_id=study.pk)
    return response
