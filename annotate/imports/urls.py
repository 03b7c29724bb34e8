from django.urls import path

from annotate.imports import api as endpoints
from annotate.imports import views
from annotate.imports.annotations import urls as annotations

pages = [
    path("studies/<slug:slug>/imports/", views.imports, name="imports"),
    path("studies/<slug:slug>/imports/<int:pk>/", views.one_import, name="import"),
    path("imports/<int:pk>/discard/", views.discard, name="import-discard"),
    *annotations.pages,
]
api = [
    path("studies/<slug:slug>/imports/", endpoints.Imports.as_view(), name="imports"),
    path("imports/<int:pk>/", endpoints.OneImport.as_view(), name="import"),
    path("imports/<int:pk>/start/", endpoints.start, name="import-start"),
    path("imports/<int:pk>/files/", endpoints.Outcomes.as_view(), name="import-files"),
    path("uploads/<int:pk>/", endpoints.Tus.as_view(), name="upload"),
    *annotations.api,
]
