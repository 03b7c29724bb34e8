from django.urls import path

from annotate.learning import api as endpoints
from annotate.learning import views

pages = [
    path("studies/<slug:slug>/models/", views.models, name="models"),
    path("studies/<slug:slug>/models/retrain/", views.retrain, name="retrain"),
    path("studies/<slug:slug>/models/<int:pk>/", views.model, name="model"),
    path("studies/<slug:slug>/models/<int:pk>/live/", views.make_live, name="make-live"),
    path("studies/<slug:slug>/models/rounds/", views.new_round, name="new-round"),
    path("studies/<slug:slug>/models/rounds/<int:number>/", views.round_page, name="round"),
]
api = [
    path("studies/<slug:slug>/retrain/", endpoints.retrain, name="retrain"),
    path("studies/<slug:slug>/models/", endpoints.Models.as_view(), name="models"),
    path("studies/<slug:slug>/rounds/", endpoints.Rounds.as_view(), name="rounds"),
    path("models/<int:pk>/", endpoints.model, name="model"),
    path("models/<int:pk>/live/", endpoints.make_live, name="make-live"),
    path("snapshots/<int:pk>/", endpoints.snapshot, name="snapshot"),
    path("rounds/<int:pk>/", endpoints.round_detail, name="round"),
]
