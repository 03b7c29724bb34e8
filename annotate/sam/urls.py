from django.urls import URLPattern, path

from annotate.sam import api as endpoints

pages: list[URLPattern] = []
api = [
    path("frames/<int:pk>/propagations/", endpoints.propagate, name="propagations"),
    path("frames/<int:pk>/suggestions/", endpoints.suggestions, name="suggestions"),
]
