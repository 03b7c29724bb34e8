from django.urls import path

from annotate.exports import api as endpoints
from annotate.exports import views

pages = [
    path("studies/<slug:slug>/exports/", views.exports, name="exports"),
    path("exports/<int:pk>/download/", views.download, name="export-download"),
    path("exports/<int:pk>/delete/", views.delete, name="export-delete"),
]
api = [
    path("studies/<slug:slug>/exports/", endpoints.Exports.as_view(), name="exports"),
    path("exports/<int:pk>/", endpoints.OneExport.as_view(), name="export"),
    path("exports/<int:pk>/download/", endpoints.download, name="export-download"),
]
