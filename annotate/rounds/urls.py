from django.urls import path

from annotate.rounds import api as endpoints
from annotate.rounds import views

pages = [
    path("studies/<slug:slug>/models/rounds/", views.new_round, name="new-round"),
    path("studies/<slug:slug>/models/rounds/first/", views.first_frames, name="first-frames"),
    path("studies/<slug:slug>/models/rounds/<int:number>/", views.round_page, name="round"),
    path("studies/<slug:slug>/models/disputes/", views.disputes, name="disputes"),
    path("studies/<slug:slug>/models/disputes/check/", views.check_labels, name="check-labels"),
    path("disputes/<int:pk>/uphold/", views.settle, {"reopen": False}, name="uphold-dispute"),
    path("disputes/<int:pk>/reopen/", views.settle, {"reopen": True}, name="reopen-dispute"),
]
api = [
    path("studies/<slug:slug>/rounds/", endpoints.Rounds.as_view(), name="rounds"),
    path("rounds/<int:pk>/", endpoints.round_detail, name="round"),
    path("frames/<int:pk>/uncertainty/", endpoints.uncertainty, name="uncertainty"),
    path("studies/<slug:slug>/disputes/", endpoints.Disputes.as_view(), name="disputes"),
    path("disputes/<int:pk>/uphold/", endpoints.settle, {"reopen": False}, name="uphold-dispute"),
    path("disputes/<int:pk>/reopen/", endpoints.settle, {"reopen": True}, name="reopen-dispute"),
]
