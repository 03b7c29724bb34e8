from django.urls import path

from annotate.learning import api as endpoints
from annotate.learning import run_api, run_views, views

pages = [
    path("studies/<slug:slug>/models/", views.models, name="models"),
    path("studies/<slug:slug>/models/retrain/", views.retrain, name="retrain"),
    path("studies/<slug:slug>/models/<int:pk>/", views.model, name="model"),
    path("studies/<slug:slug>/models/<int:pk>/live/", views.make_live, name="make-live"),
    path("studies/<slug:slug>/models/<int:pk>/download/", views.convert, name="convert"),
    path("studies/<slug:slug>/models/progress/", views.progress_page, name="progress"),
    path("studies/<slug:slug>/models/runs/", run_views.runs, name="runs"),
    path("studies/<slug:slug>/models/runs/new/", run_views.new_run, name="new-run"),
    path("studies/<slug:slug>/models/runs/<int:pk>/", run_views.run, name="run"),
]
api = [
    path("studies/<slug:slug>/retrain/", endpoints.retrain, name="retrain"),
    path("studies/<slug:slug>/models/", endpoints.Models.as_view(), name="models"),
    path("models/<int:pk>/", endpoints.model, name="model"),
    path("models/<int:pk>/live/", endpoints.make_live, name="make-live"),
    path("models/<int:pk>/validation/", endpoints.validation, name="model-validation"),
    path("models/<int:pk>/card/", endpoints.card, name="model-card"),
    path("models/<int:pk>/download/", endpoints.download, name="model-download"),
    path("studies/<slug:slug>/progress/", endpoints.study_progress, name="progress"),
    path("studies/<slug:slug>/runs/", run_api.Runs.as_view(), name="runs"),
    path("studies/<slug:slug>/training-policy/", run_api.policy, name="training-policy"),
    path("runs/<int:pk>/", run_api.run, name="run"),
    path("recipes/", run_api.recipe_list, name="recipes"),
    path("snapshots/<int:pk>/", endpoints.snapshot, name="snapshot"),
]
