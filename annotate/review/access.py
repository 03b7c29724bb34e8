"""Fetching what is reviewed, for a visitor who may see it."""

from uuid import UUID

from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from annotate.cases.models import Frame
from annotate.review.models import Review
from annotate.review.services import history
from annotate.studies.access import fetch, visitor
from annotate.studies.models import Role
from annotate.tracing.models import Revision, Tracing


def frame_for(request: HttpRequest, pk: int, role: Role) -> tuple[Frame, Role]:
    frame = fetch(request, Frame.objects.released().select_related("patient").defer("vector"), role, pk=pk)
    return frame, frame.role  # type: ignore[attr-defined]


def revision_for(request: HttpRequest, pk: UUID, role: Role) -> tuple[Revision, Role]:
    """To a tracer, other people's revisions do not exist."""
    revision = fetch(request, history.released_revisions().select_related("tracing"), role, "tracing__study", pk=pk)
    held: Role = revision.role  # type: ignore[attr-defined]
    if held < Role.REVIEWER:
        get_object_or_404(history.visible_revisions(visitor(request), held), pk=pk)
    return revision, held


def tracing_to_correct(request: HttpRequest, pk: int) -> Tracing:
    tracings = Tracing.objects.filter(frame__recording__confirmed_at__isnull=False, practice=False)
    return fetch(request, tracings, Role.REVIEWER, pk=pk)


def review_for(request: HttpRequest, pk: int) -> Review:
    return fetch(request, Review.objects.all(), Role.REVIEWER, "revision__tracing__study", pk=pk)
