from django.urls import path

from annotate.imports.annotations import api as endpoints
from annotate.imports.annotations import views

pages = [path("studies/<slug:slug>/imports/<int:batch>/annotations/", views.preview, name="annotations")]
api = [
    path("imports/<int:batch>/annotations/", endpoints.Annotations.as_view(), name="annotations"),
    path("imports/<int:batch>/annotations/accept/", endpoints.accept, name="annotations-accept"),
    path("imports/<int:batch>/annotations/left-out/", endpoints.LeftOuts.as_view(), name="annotations-left-out"),
    path("imports/<int:batch>/annotations/frames/", endpoints.Sheets.as_view(), name="annotations-frames"),
    path("imports/<int:batch>/annotations/frames/<int:frame>/overlay/", endpoints.overlay, name="annotations-overlay"),
]
