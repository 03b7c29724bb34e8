from django.urls import path

from annotate.papillae import api as endpoints
from annotate.papillae.views import marking, reports

_TAB = "studies/<slug:slug>/papillae"

pages = [
    path(f"{_TAB}/", reports.patients, name="papillae"),
    path(f"{_TAB}/composition/", reports.composition, name="papilla-composition"),
    path(f"{_TAB}/settings/", reports.settings, name="papilla-settings"),
    path(f"{_TAB}/patients/<int:pk>/", reports.report, name="papilla-report"),
    path(f"{_TAB}/patients/<int:pk>/mark/", marking.begin, name="papilla-begin"),
    path(f"{_TAB}/recordings/<int:pk>/", marking.marking, name="papilla-marking"),
    path(f"{_TAB}/recordings/<int:pk>/mark/", marking.mark, name="papilla-mark"),
    path(f"{_TAB}/<int:pk>/", marking.papilla, name="papilla"),
    path(f"{_TAB}/<int:pk>/frame/", marking.choose, name="papilla-choose"),
    path(f"{_TAB}/<int:pk>/remove/", marking.remove, name="papilla-remove"),
]
api = [
    path(f"{_TAB}/", endpoints.Papillae.as_view(), name="papillae"),
    path(f"{_TAB}/grades/", endpoints.settings, name="papilla-settings"),
    path("studies/<slug:slug>/coverage/", endpoints.Cohort.as_view(), name="cohort"),
    path("studies/<slug:slug>/coverage/csv/", endpoints.table, name="coverage-table"),
    path("patients/<int:pk>/coverage/", endpoints.coverage, name="coverage"),
    path("recordings/<int:pk>/papillae/", endpoints.mark, name="papilla-mark"),
    path("papillae/<int:pk>/", endpoints.papilla, name="papilla"),
    path("papillae/<int:pk>/frame/", endpoints.choose, name="papilla-choose"),
]
