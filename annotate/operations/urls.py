from django.urls import URLPattern, path

from annotate.operations import views

pages = [path("health/live/", views.live, name="live"), path("health/ready/", views.ready, name="ready")]
api: list[URLPattern] = []
