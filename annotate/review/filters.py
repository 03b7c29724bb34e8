from typing import Any

import django_filters as filters
from django import forms
from django.db.models import Exists, OuterRef, QuerySet

from annotate.accounts.models import User
from annotate.cases.models import Patient
from annotate.cases.services.patients import find_patient
from annotate.review.models import QueueEntry
from annotate.review.services import queue
from annotate.studies.models import Study
from annotate.tracing.models import Revision, Tracing
from mlcore.errors import Refusal

IMPORTED = "(imported)"
"""Stands for the tracer of an import. No user name has brackets."""
Rows = QuerySet[Any]


class IdFilter(filters.Filter):
    field_class = forms.IntegerField


class TracingFilters(filters.FilterSet):
    """Narrows rows by their frame's tracings. All the conditions must hold for one and the same tracing."""

    tracer = filters.ChoiceFilter(label="Tracer", empty_label="Anyone", method="together")
    label = filters.ChoiceFilter(label="Label", empty_label="Any", method="together")
    outcome = filters.ChoiceFilter(
        label="Outcome", empty_label="Any", choices=Revision.Outcome.choices, method="together"
    )

    def __init__(self, *args: Any, study: Study, tracings: QuerySet[Tracing], **kwargs: Any) -> None:
        """`tracings` are those of the outer row's frame that the visitor may know about."""
        super().__init__(*args, **kwargs)
        self.study, self.tracings = study, tracings
        has_traced = Exists(Tracing.objects.filter(study=study, tracer=OuterRef("pk")))
        self.people = dict(User.objects.filter(has_traced).order_by("username").values_list("username", "pk"))
        self.filters["tracer"].extra["choices"] = [*((name, name) for name in self.people), (IMPORTED, "Imported")]
        self.labels = dict(study.labels.values_list("name", "pk"))
        self.filters["label"].extra["choices"] = [(name, name) for name in self.labels]

    def matching(self) -> Rows:
        """django-filter passes over a value that it cannot read, which would show more than was asked for."""
        if not self.is_valid():
            raise Refusal(" ".join(f"{name}: {' '.join(errors)}" for name, errors in self.errors.items()))
        return self.qs

    def together(self, rows: Rows, name: str, value: str) -> Rows:
        """`filter_queryset` applies these as one."""
        return rows

    def by_patient(self, rows: Rows, name: str, code: str) -> Rows:
        """By id, so that the planner knows how few frames one patient has."""
        patient = find_patient(self.study, code)
        return rows.filter(**{name: patient}) if patient else rows.none()

    def conditions(self) -> dict[str, Any]:
        """On a tracing. They name ids, so that the planner knows how rare a tracer or a label is."""
        chosen, conditions = self.form.cleaned_data, dict[str, Any]()
        if chosen.get("tracer"):
            conditions["tracer"] = None if chosen["tracer"] == IMPORTED else self.people[chosen["tracer"]]
        if chosen.get("outcome"):
            conditions["head__outcome"] = chosen["outcome"]
        if chosen.get("label"):
            conditions["head__shapes__label"] = self.labels[chosen["label"]]
        return conditions

    def filter_queryset(self, queryset: Rows) -> Rows:
        rows, conditions = super().filter_queryset(queryset), self.conditions()
        return rows.filter(Exists(self.tracings.filter(**conditions))) if conditions else rows


class QueueFilters(TracingFilters):
    patient = filters.CharFilter("frame__patient", label="Patient", method="by_patient")
    split = filters.ChoiceFilter(
        "frame__patient__split", label="Split", empty_label="Any", choices=Patient.Split.choices
    )
    reads = filters.ChoiceFilter(
        label="Reads",
        empty_label="Any",
        choices=[("one", "One"), ("two", "Two, to settle"), ("waiting", "Second read to come")],
        method="by_reads",
    )
    frame = IdFilter("frame", label="Frame", widget=forms.HiddenInput)

    @classmethod
    def of(cls, data: Any, study: Study, reviewer: User) -> "QueueFilters":
        return cls(data, queue.entries_for(study, reviewer), study=study, tracings=queue.submitted_on_frame())

    def by_reads(self, rows: QuerySet[QueueEntry], name: str, value: str) -> QuerySet[QueueEntry]:
        if value == "waiting":
            return rows.filter(held_back_until__isnull=False)
        return rows.filter(versions__gt=1) if value == "two" else rows.filter(versions=1)

    def filter_queryset(self, queryset: Rows) -> Rows:
        rows, chosen = super().filter_queryset(queryset), self.form.cleaned_data
        return rows if chosen.get("reads") == "waiting" or chosen.get("frame") else rows.exclude(queue.held_back())
