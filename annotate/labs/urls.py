from django.urls import path

from annotate.labs import api as endpoints
from annotate.labs import views

pages = [
    path("studies/<slug:slug>/labs/", views.specimens, name="labs"),
    path("studies/<slug:slug>/labs/specimens/<int:pk>/", views.specimen, name="lab-result"),
    path("studies/<slug:slug>/labs/specimens/<int:pk>/withdraw/", views.withdraw, name="lab-withdraw"),
    path("studies/<slug:slug>/labs/patients/<int:pk>/", views.new_specimen, name="lab-new"),
    path("studies/<slug:slug>/labs/reading/", views.reading, name="lab-reading"),
    path("studies/<slug:slug>/labs/rule/", views.rule, name="lab-rule"),
    path("studies/<slug:slug>/labs/sheet/", views.sheet, name="lab-sheet"),
]
api = [
    path("labs/parse/", endpoints.parse, name="lab-parse"),
    path("specimens/<int:pk>/lab-results/", endpoints.SpecimenResults.as_view(), name="lab-results"),
    path("studies/<slug:slug>/labs/", endpoints.StudyResults.as_view(), name="labs"),
    path("studies/<slug:slug>/labs/rule/", endpoints.rule, name="lab-rule"),
    path("studies/<slug:slug>/labs/sheet/", endpoints.sheet, name="lab-sheet"),
]
