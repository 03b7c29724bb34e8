from django.urls import URLPattern, path

from annotate.tracing import api as endpoints

pages: list[URLPattern] = []
api = [
    path("studies/<slug:slug>/next/", endpoints.next_frame, name="next"),
    path("frames/<int:pk>/open/", endpoints.open_frame, name="open"),
    path("tracings/<int:pk>/revisions/", endpoints.save, name="save"),
    path("tracings/<int:pk>/submit/", endpoints.submit, name="submit"),
    path("tracings/<int:pk>/skip/", endpoints.skip, name="skip"),
    path("tracings/<int:pk>/renew/", endpoints.renew, name="renew"),
]
