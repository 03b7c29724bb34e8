from django.urls import path

from annotate.reports import api as endpoints
from annotate.reports import views

pages = [
    path("", views.home, name="home"),
    path("studies/<slug:slug>/", views.overview, name="study"),
    path("studies/<slug:slug>/glance/", views.glance, name="glance"),
    path("studies/<slug:slug>/dashboard/", views.dashboard, name="dashboard"),
    path("studies/<slug:slug>/frames/", views.frames, name="frames"),
]
api = [
    path("studies/<slug:slug>/frames/", endpoints.Frames.as_view(), name="frames"),
    path("studies/<slug:slug>/frames/actions/", endpoints.act, name="frame-actions"),
    path("studies/<slug:slug>/statistics/", endpoints.statistics_of, name="statistics"),
]
