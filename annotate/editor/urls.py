from django.urls import URLPattern, path

from annotate.editor import api as endpoints
from annotate.editor import corrections

pages: list[URLPattern] = []
api = [
    path("studies/<slug:slug>/next/", endpoints.next_frame, name="next"),
    path("frames/<int:pk>/open/", endpoints.open_frame, name="open"),
    path("tracings/<int:pk>/revisions/", endpoints.save, name="save"),
    path("tracings/<int:pk>/submit/", endpoints.submit, name="submit"),
    path("tracings/<int:pk>/skip/", endpoints.skip, name="skip"),
    path("tracings/<int:pk>/renew/", endpoints.renew, name="renew"),
    path("tracings/<int:pk>/release/", endpoints.release, name="release"),
    path("tracings/<int:pk>/take-back/", endpoints.take_back, name="take-back"),
    path("tracings/<int:pk>/task/", endpoints.task, name="task"),
    path("studies/<slug:slug>/practice/", endpoints.next_practice, name="practice"),
    path("tracings/<int:pk>/score/", endpoints.score, name="score"),
    path("tracings/<int:pk>/correction/", corrections.begin, name="correction"),
    path("tracings/<int:pk>/correction/revisions/", corrections.save, name="correction-save"),
    path("tracings/<int:pk>/correction/approve/", corrections.approve, name="correction-approve"),
]
