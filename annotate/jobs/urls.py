from django.urls import path

from annotate.jobs import api as endpoints
from annotate.jobs import views

pages = [
    path("studies/<slug:slug>/jobs/", views.jobs, name="jobs"),
    path("jobs/<int:pk>/progress/", views.progress, name="job-progress"),
    path("jobs/<int:pk>/cancel/", views.cancel, name="job-cancel"),
]
api = [
    path("studies/<slug:slug>/jobs/", endpoints.Jobs.as_view(), name="jobs"),
    path("jobs/<int:pk>/", endpoints.job, name="job"),
    path("jobs/<int:pk>/cancel/", endpoints.cancel, name="job-cancel"),
]
