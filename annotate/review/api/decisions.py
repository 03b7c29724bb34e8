from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.review import serializers
from annotate.review.access import frame_for, review_for, revision_for
from annotate.review.filters import QueueFilters
from annotate.review.models import QueueEntry, Review
from annotate.review.services import agreement, bulk, checks, decisions, queue
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from annotate.web.api import Pages, validated


class ByPlace(Pages):
    ordering = "place"
    max_page_size = 100


class Queue(generics.ListAPIView[QueueEntry]):
    """Frames that await your review, the likeliest errors first."""

    queryset = QueueEntry.objects.none()
    serializer_class = serializers.QueueEntrySerializer
    pagination_class = ByPlace
    filterset_class = QueueFilters

    def filter_queryset(self, queryset: QuerySet[QueueEntry, Any]) -> QuerySet[QueueEntry, Any]:
        study = study_for(self.request, self.kwargs["slug"], Role.REVIEWER)
        return queue.with_tracings(QueueFilters.of(self.request.query_params, study, visitor(self.request)).matching())

    def paginate_queryset(self, queryset: Any) -> Any:
        checks.flag(page := super().paginate_queryset(queryset) or [])
        return page


@extend_schema(request=None, responses={201: serializers.ReviewSerializer})
@api_view(["POST"])
def approve(request: Request, pk: UUID) -> Response:
    """Make this revision its frame's ground truth. Of a double read, this chooses one version."""
    revision, _ = revision_for(request, pk, Role.REVIEWER)
    return _decided(decisions.approve(revision=revision, reviewer=visitor(request)))


@extend_schema(request=serializers.ApprovalsSerializer, responses=serializers.BulkOutcomeSerializer)
@api_view(["POST"])
def approve_many(request: Request, slug: str) -> Response:
    """Approve several revisions. One that is refused does not hold up the others."""
    study = study_for(request, slug, Role.REVIEWER)
    given = validated(serializers.ApprovalsSerializer, request)
    return Response(
        serializers.BulkOutcomeSerializer(bulk.approve(study=study, reviewer=visitor(request), **given)).data
    )


@extend_schema(request=serializers.ReturnSerializer, responses={201: serializers.ReviewSerializer})
@api_view(["POST"])
def send_back(request: Request, pk: UUID) -> Response:
    """Return this revision to its tracer with a comment. An import goes to the next tracer who asks for a frame."""
    revision, _ = revision_for(request, pk, Role.REVIEWER)
    given = validated(serializers.ReturnSerializer, request)
    return _decided(decisions.send_back(revision=revision, reviewer=visitor(request), **given))


@extend_schema(request=None, responses={201: serializers.ReviewSerializer})
@api_view(["POST"])
def reopen(request: Request, pk: int) -> Response:
    """Take back the frame's approval, so that its tracing can change."""
    frame, _ = frame_for(request, pk, Role.REVIEWER)
    return _decided(decisions.reopen(frame=frame, reviewer=visitor(request)))


@extend_schema(request=None, responses={204: None})
@api_view(["POST"])
def undo(request: Request, pk: int) -> Response:
    """Take back your own decision, if it is the latest on its frame."""
    review = review_for(request, pk)
    decisions.undo(review=review, reviewer=visitor(request))
    return Response(status=204)


@extend_schema(responses=serializers.AgreementSerializer)
@api_view(["GET"])
def agreement_of(request: Request, slug: str) -> Response:
    """Mean Dice between the two blind reads of double-read frames, by label, tracer and month."""
    return Response(agreement.summary(study_for(request, slug, Role.REVIEWER)))


def _decided(review: Review) -> Response:
    return Response(serializers.ReviewSerializer(review).data, status=201)
