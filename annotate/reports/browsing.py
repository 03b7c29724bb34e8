"""Finding frames, and acting on many at once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import django_filters as filters
from django import forms
from django.db.models import OuterRef, QuerySet

from annotate.accounts.models import User
from annotate.cases.models import Frame, Patient
from annotate.review.filters import IdFilter, TracingFilters
from annotate.review.services import bulk, differences, history
from annotate.studies.models import Study
from annotate.tracing.models import Tracing
from annotate.tracing.services.counts import frame_counts
from annotate.tracing.services.queue import skipped_by_all

ACTIONS = {
    "queue": "queued for tracing",
    "unqueue": "taken out of the queue",
    "reopen": "reopened",
    "unusable": "marked unusable",
}
SKIPPED = "skipped"


class FrameFilters(TracingFilters):
    status = filters.ChoiceFilter(
        label="Status",
        empty_label="Any",
        choices=[*Frame.Status.choices, (SKIPPED, "All skipped")],
        method="by_status",
    )
    patient = filters.CharFilter(label="Patient", method="by_patient")
    split = filters.ChoiceFilter("patient__split", label="Split", empty_label="Any", choices=Patient.Split.choices)
    recording = IdFilter("recording", label="Recording", widget=forms.HiddenInput)
    batch = IdFilter("recording__batch", label="Import", widget=forms.HiddenInput)

    @classmethod
    def of(cls, data: Any, study: Study, user: User) -> "FrameFilters":
        """A tracer's filters look only at their own tracings, or they would give other people's away."""
        tracings = _standing(study, user).filter(frame=OuterRef("pk"))
        made = cls(data, Frame.objects.released().filter(study=study).order_by("pk"), study=study, tracings=tracings)
        if not study.can_review:
            made.people = {user.username: user.pk}
            made.filters["tracer"].extra["choices"] = [(user.username, user.username)]
            made.filters["status"].extra["choices"] = Frame.Status.choices
        return made

    def by_status(self, frames: QuerySet[Frame], name: str, value: str) -> QuerySet[Frame]:
        return frames & skipped_by_all(self.study) if value == SKIPPED else frames.filter(status=value)

    def ids(self, user: User) -> QuerySet[Any, int]:
        """Of the frames that match, in order. Read from the tracings where it can be, since they are far fewer."""
        if not (conditions := self.conditions()):
            return self.matching().values_list("pk", flat=True)
        frames = filters.FilterSet.filter_queryset(self, self.queryset.order_by())
        tracings = _standing(self.study, user).filter(frame__in=frames, **conditions)
        return tracings.order_by("frame_id").values_list("frame", flat=True).distinct()

    def known_count(self) -> int | None:
        """How many match, if the tallies know."""
        status = self.form.cleaned_data["status"]
        if status == SKIPPED or set(self.form.changed_data) - {"status"}:
            return None
        counts = frame_counts(self.study)
        return counts[status] if status else sum(counts.values())


def with_tracings(frames: Sequence[Any], study: Study, user: User) -> None:
    """Give each frame `shown`: the tracing that stands for it among those that the user may see, or None."""
    tracings = _standing(study, user).filter(frame__in=list(frames)).select_related("tracer", "head").defer("prefill")
    by_frame = defaultdict(list)
    for tracing in tracings.prefetch_related(differences.labelled_shapes("head__shapes")).order_by("pk"):
        by_frame[tracing.frame_id].append(tracing)
    for frame in frames:
        frame.shown = history.leading(by_frame[frame.pk])
        frame.to_settle = sum(each.state == Tracing.State.SUBMITTED for each in by_frame[frame.pk]) > 1


def act(*, study: Study, reviewer: User, action: str, frames: Sequence[int], reason: str = "") -> bulk.Outcome:
    if action == "unusable":
        return bulk.mark_unusable(study=study, reviewer=reviewer, frames=frames, reason=reason)
    service = {"queue": bulk.queue_for_tracing, "unqueue": bulk.unqueue, "reopen": bulk.reopen}[action]
    return service(study=study, reviewer=reviewer, frames=frames)


def _standing(study: Study, user: User) -> QuerySet[Tracing]:
    """For a reviewer, what has been handed in and not set aside. For a tracer, all their own work."""
    tracings = history.visible_tracings(user, study.role).filter(study=study)
    handed_in = [Tracing.State.SUBMITTED, Tracing.State.RETURNED, Tracing.State.APPROVED]
    return tracings.filter(state__in=handed_in) if study.can_review else tracings
