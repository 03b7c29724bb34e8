"""What each role sees of a study's cases."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import Http404, HttpRequest

from annotate.cases.models import Frame, Patient, Recording
from annotate.studies.access import fetch
from annotate.studies.models import Role


def recording_for(request: HttpRequest, pk: int, role: Role, **lookup: Any) -> Recording:
    """Until its blanking is confirmed, a recording does not exist for anyone but admins."""
    recording = fetch(request, Recording.objects.select_related("study", "procedure__patient"), role, pk=pk, **lookup)
    if recording.role < Role.ADMIN and not recording.confirmed_at:
        raise Http404
    recording.study.role = recording.role
    return recording


def with_counts(patients: QuerySet[Patient], role: Role) -> QuerySet[Any]:
    """Counts of what `role` may see. Subqueries, so that only the patients on the page are counted."""
    frames = (Frame.objects if role >= Role.ADMIN else Frame.objects.released()).filter(patient=OuterRef("pk"))
    recordings = Recording.objects.seen_by(role).filter(procedure__patient=OuterRef("pk"))

    def count(rows: QuerySet[Any], owner: str, only: Q | None = None) -> Coalesce:
        return Coalesce(Subquery(rows.values(owner).annotate(count=Count("pk", filter=only)).values("count")), 0)

    return patients.annotate(
        recording_count=count(recordings, "procedure__patient"),
        frame_count=count(frames, "patient"),
        approved_count=count(frames, "patient", Q(status=Frame.Status.APPROVED)),
    )


def with_cover(recordings: Iterable[Recording]) -> list[Recording]:
    """Give each recording `cover`, its first frame or None, in one query."""
    listed: list[Any] = list(recordings)
    first = Frame.objects.filter(recording__in=listed).order_by("recording", "time_ms").distinct("recording")
    covers = {frame.recording_id: frame for frame in first.only("recording", "pixel_hash", "levels")}
    for recording in listed:
        recording.cover = covers.get(recording.pk)
    return listed
