from django.urls import URLPattern, path

from annotate.reports import views

pages = [path("", views.home, name="home"), path("studies/<slug:slug>/", views.overview, name="study")]
api: list[URLPattern] = []
