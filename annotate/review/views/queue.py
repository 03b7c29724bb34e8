"""Working through the queue, frame by frame or on a contact sheet."""

from collections import Counter
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from annotate.accounts.models import User
from annotate.review.access import review_for
from annotate.review.filters import QueueFilters
from annotate.review.models import QueueEntry, Review
from annotate.review.serializers import ApprovalsSerializer
from annotate.review.services import agreement, bulk, checks, decisions, differences, queue
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role, Study
from annotate.tracing.services.counts import frame_counts
from mlcore.errors import Refusal

CARDS_AT_ONCE = 6
TILES_ON_A_SHEET = 24
_SLIP = timedelta(minutes=10)
"""How long a decision can be undone from a page that was loaded after it."""


class PlaceForm(forms.Form):
    after = forms.IntegerField(required=False)


def review(request: HttpRequest, slug: str) -> HttpResponse:
    study, reviewer = study_for(request, slug, Role.REVIEWER), visitor(request)
    filters = QueueFilters.of(request.GET, study, reviewer)
    own = Review.objects.filter(reviewer=reviewer, revision__tracing__study=study).last()
    can_undo = own and own.decision in (Review.Decision.APPROVED, Review.Decision.RETURNED)
    context = {
        **_around(study, reviewer, filters),
        **_cards(request, study, filters),
        "last_review": own if own and can_undo and own.created_at > timezone.now() - _SLIP else None,
    }
    return render(request, "review/queue.html", context)


def cards(request: HttpRequest, slug: str) -> HttpResponse:
    """The next few frames, which the page fetches ahead of need."""
    study = study_for(request, slug, Role.REVIEWER)
    filters = QueueFilters.of(request.GET, study, visitor(request))
    return render(request, "review/cards.html", {"study": study, **_cards(request, study, filters)})


def sheet(request: HttpRequest, slug: str) -> HttpResponse:
    study, reviewer = study_for(request, slug, Role.REVIEWER), visitor(request)
    if request.method == "POST":
        approve_chosen(request, study, request.POST.getlist("revisions"))
        return HttpResponseRedirect(request.get_full_path())
    filters = QueueFilters.of(request.GET, study, reviewer)
    singles = _deal(request, filters.matching().filter(versions=1), TILES_ON_A_SHEET + 1)
    entries = [entry for entry in singles if entry.frame.versions]
    context = {
        **_around(study, reviewer, filters),
        "entries": entries[:TILES_ON_A_SHEET],
        "after": entries[TILES_ON_A_SHEET - 1].place if len(entries) > TILES_ON_A_SHEET else None,
        "to_settle": filters.qs.filter(versions__gt=1).count(),
    }
    return render(request, "review/sheet.html", context)


@require_POST
def undo(request: HttpRequest, pk: int) -> HttpResponse:
    """For when the decision emptied the queue, so that the page has no script to do it."""
    review = review_for(request, pk)
    decisions.undo(review=review, reviewer=visitor(request))
    return redirect("review", review.revision.tracing.study.slug)


def agreement_of(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.REVIEWER)
    return render(request, "review/agreement.html", {"study": study, **agreement.summary(study)})


def approve_chosen(request: HttpRequest, study: Study, revisions: list[str]) -> None:
    given = ApprovalsSerializer(data={"revisions": revisions})
    if not given.is_valid():
        raise Refusal(f"Choose from 1 to {bulk.MOST_AT_ONCE} frames that await review.")
    announce(request, bulk.approve(study=study, reviewer=visitor(request), **given.validated_data), "approved")


def announce(request: HttpRequest, outcome: bulk.Outcome, verb: str) -> None:
    if outcome.done:
        messages.success(request, f"{_frames(outcome.done)} {verb}.")
    for reason, count in Counter(outcome.refused.values()).items():
        messages.warning(request, f"{_frames(count)} left as before. {reason}")


def _frames(count: int) -> str:
    return "1 frame" if count == 1 else f"{count:,} frames"


def _around(study: Study, reviewer: User, filters: QueueFilters) -> dict[str, Any]:
    """The filters, and what the queue leaves out."""
    sizes = queue.sizes(study, reviewer, frame_counts(study))
    return {
        "study": study,
        "filters": filters.form,
        "is_filtered": filters.form.has_changed(),
        "count": filters.matching().count() if filters.form.has_changed() else sizes.ready,
        "held_back": sizes.held_back,
        "own": sizes.own,
    }


def _deal(request: HttpRequest, entries: QuerySet[QueueEntry], count: int) -> list[Any]:
    form = PlaceForm(request.GET)
    if not form.is_valid():
        raise Refusal("The address is damaged. Open the review queue again.")
    after = form.cleaned_data["after"]
    onward = entries if after is None else entries.filter(place__gt=after)
    dealt = queue.deal(onward, visitor(request), count, or_share=after is None)
    checks.flag(dealt)
    return dealt


def _cards(request: HttpRequest, study: Study, filters: QueueFilters) -> dict[str, Any]:
    entries = _deal(request, filters.matching(), CARDS_AT_ONCE)
    labels = list(study.labels.all())
    for entry in entries:
        versions = entry.frame.versions
        for tracing in versions:
            tracing.study = study
            tracing.may_approve = decisions.may_approve(tracing, visitor(request))
            tracing.unknown = [label for label in labels if label.pk not in tracing.head.complete_labels]
        if len(versions) == 2:
            entry.differences = differences.between_readers(entry.frame, versions[0].head, versions[1].head)
    earlier = Review.objects.filter(
        revision__tracing__frame__in=[entry.pk for entry in entries], decision=Review.Decision.RETURNED
    )
    returns = list(earlier.select_related("revision"))
    for tracing in (tracing for entry in entries for tracing in entry.frame.versions):
        tracing.returns = [each for each in returns if each.revision.tracing_id == tracing.pk]
    return {"entries": entries, "is_last": len(entries) < CARDS_AT_ONCE}
