from django.urls import path

from annotate.merging import api as endpoints
from annotate.merging import views

pages = [path("studies/<slug:slug>/patients/<int:pk>/code/", views.correct_code, name="patient-code")]
api = [path("patients/<int:pk>/merge/", endpoints.merge, name="patient-merge")]
