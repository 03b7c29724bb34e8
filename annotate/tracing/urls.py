from django.urls import URLPattern, path

from annotate.tracing import views

pages = [path("studies/<slug:slug>/trace/", views.editor, name="trace")]
api: list[URLPattern] = []
