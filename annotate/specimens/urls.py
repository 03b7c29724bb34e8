from django.urls import path

from annotate.specimens import api as endpoints
from annotate.specimens.views import recordings, specimens, studies

_TAB = "studies/<slug:slug>/specimens"

pages = [
    path(f"{_TAB}/", specimens.specimens, name="specimens"),
    path(f"{_TAB}/waive/", specimens.waive_all, name="waive-all"),
    path(f"{_TAB}/patients/<int:pk>/", specimens.begin, name="specimen-begin"),
    path(f"{_TAB}/<int:pk>/", specimens.specimen, name="specimen"),
    path(f"{_TAB}/<int:pk>/waive/", specimens.waive, name="waive"),
    path(f"{_TAB}/recordings/<int:pk>/", recordings.analysis, name="analysis"),
    path(f"{_TAB}/concordance/", studies.concordance_page, name="concordance"),
    path(f"{_TAB}/maps/<int:pk>/", studies.stone_map, name="stone-map"),
    path(f"{_TAB}/jobs/<int:pk>/", studies.job, name="specimen-job"),
    path("recordings/<int:pk>/overlay/", endpoints.overlay, name="overlay"),
]
api = [
    path("specimens/<int:pk>/call/", endpoints.call, name="visual-call"),
    path("specimens/<int:pk>/waive/", endpoints.waive, name="waive"),
    path("specimens/<int:pk>/answers/", endpoints.answers, name="answers"),
    path("studies/<slug:slug>/specimens/waive/", endpoints.waive_all, name="waive-all"),
    path("studies/<slug:slug>/concordance/", endpoints.concordance_of, name="concordance"),
    path("studies/<slug:slug>/concordance/table/", endpoints.concordance_table, name="concordance-table"),
    path("recordings/<int:pk>/analysis/", endpoints.analysis, name="analysis"),
    path("models/<int:pk>/map/", endpoints.stone_map, name="stone-map"),
]
