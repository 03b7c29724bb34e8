"""One frame: its tracings, and how they came to be."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotate.cases.models import Frame
from annotate.review.access import frame_for, revision_for
from annotate.review.services import corrections, decisions, history
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from annotate.tracing.models import Shape, Tracing
from annotate.tracing.services.status import SETTLED
from mlcore.errors import Refusal

STEPS_ON_A_PAGE = 25


class RevisionsForm(forms.Form):
    revision = forms.UUIDField(required=False)
    against = forms.UUIDField(required=False)
    base = forms.UUIDField(required=False)

    def read(self) -> dict[str, UUID | None]:
        if not self.is_valid():
            raise Refusal("That is not a revision of this frame.")
        return self.cleaned_data


def frame(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study, user = study_for(request, slug, Role.TRACER), visitor(request)
    frame = get_object_or_404(Frame.objects.released().select_related("patient").defer("vector"), study=study, pk=pk)
    asked = RevisionsForm(request.GET).read()
    steps = history.steps(frame, user, study.role)
    tracings = list(history.visible_tracings(user, study.role).filter(frame=frame).select_related("tracer"))
    leading = history.leading(tracings)
    chosen = asked["revision"] or (leading and leading.head_id)
    shown = get_object_or_404(steps, pk=chosen) if chosen else steps.first()
    areas = Prefetch("shapes", Shape.objects.only("area"), to_attr="areas")
    page = Paginator(steps.prefetch_related(areas), STEPS_ON_A_PAGE).get_page(request.GET.get("page"))
    context: dict[str, Any] = {"study": study, "frame": frame, "tracings": tracings, "page": page}
    context["is_settled"] = frame.status in SETTLED
    context["can_trace"] = frame.status in (Frame.Status.NEW, Frame.Status.QUEUED) or any(
        tracing.is_open and tracing.tracer_id == user.pk for tracing in tracings
    )
    if shown:
        context |= {
            "shown": shown,
            "comparison": history.compare(frame, shown, steps, asked["against"]),
            "unknown": study.labels.exclude(pk__in=shown.complete_labels),
            "pins": [review for review in shown.reviews.all() if review.pin],
            "can_restore": shown.tracing.head_id != shown.pk
            and not context["is_settled"]
            and corrections.may_restore(shown.tracing, user, study.can_review),
            "awaits_review": study.can_review and any(each.state == Tracing.State.SUBMITTED for each in tracings),
        }
    return render(request, "review/frame.html", context)


@require_POST
def restore(request: HttpRequest, pk: UUID) -> HttpResponse:
    earlier, role = revision_for(request, pk, Role.TRACER)
    base = RevisionsForm(request.POST).read()["base"]
    copy = corrections.restore(revision=earlier, user=visitor(request), as_reviewer=role >= Role.REVIEWER, base=base)
    messages.success(request, "Restored. The version that it replaces stays in the history.")
    return redirect(f"{_address(earlier.tracing.frame)}?revision={copy.pk}")


@require_POST
def reopen(request: HttpRequest, pk: int) -> HttpResponse:
    frame, _ = frame_for(request, pk, Role.REVIEWER)
    decisions.reopen(frame=frame, reviewer=visitor(request))
    messages.success(request, "Reopened. The frame is left out of training and exports until approved again.")
    return redirect(_address(frame))


def _address(frame: Frame) -> str:
    return reverse("frame", args=[frame.study.slug, frame.pk])
