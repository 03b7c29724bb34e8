"""Searching the audit log, as a page and through the API."""

import django_filters
from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from rest_framework import generics, serializers

from annotate.accounts.models import AuditEvent
from annotate.studies.access import study_for
from annotate.studies.models import Role, Study

PAGE = 100
_DATE = forms.DateInput({"type": "date"})


class Search(django_filters.FilterSet):
    who = django_filters.CharFilter("actor__username", "iexact", label="Person")
    action = django_filters.CharFilter(lookup_expr="icontains", label="Action")
    kind = django_filters.CharFilter("subject_type", "icontains", label="Kind of thing")
    subject = django_filters.CharFilter("subject_id", label="Its id")
    since = django_filters.DateFilter("at", "date__gte", label="From", widget=_DATE)
    until = django_filters.DateFilter("at", "date__lte", label="To", widget=_DATE)
    before = django_filters.NumberFilter("id", "lt", widget=forms.HiddenInput)


def events_of(study: Study) -> QuerySet[AuditEvent]:
    """What happened in the study, and its members' sign-ins."""
    of_members = Q(study=None, actor__in=study.memberships.values("user"))
    return AuditEvent.objects.filter(Q(study=study) | of_members).select_related("actor").order_by("-pk")


def page(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    search = Search(request.GET, events_of(study))
    events = list(search.qs[: PAGE + 1])
    older = events[PAGE - 1].pk if len(events) > PAGE else None
    context = {"study": study, "form": search.form, "events": events[:PAGE], "older": older}
    return render(request, "accounts/audit.html", context)


class EventSerializer(serializers.ModelSerializer[AuditEvent]):
    actor = serializers.CharField(source="actor.username", default=None)

    class Meta:
        model = AuditEvent
        fields = ["id", "at", "actor", "action", "subject_type", "subject_id"]


class Events(generics.ListAPIView[AuditEvent]):
    """The study's audit log, oldest first."""

    queryset = AuditEvent.objects.none()
    serializer_class = EventSerializer
    filterset_class = Search

    def get_queryset(self) -> QuerySet[AuditEvent]:
        return events_of(study_for(self.request, self.kwargs["slug"], Role.ADMIN))
