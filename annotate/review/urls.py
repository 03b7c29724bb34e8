from django.urls import path

from annotate.review.api import decisions
from annotate.review.api import history as history_api
from annotate.review.views import history, queue

pages = [
    path("studies/<slug:slug>/review/", queue.review, name="review"),
    path("studies/<slug:slug>/review/cards/", queue.cards, name="review-cards"),
    path("studies/<slug:slug>/review/sheet/", queue.sheet, name="contact-sheet"),
    path("studies/<slug:slug>/review/agreement/", queue.agreement_of, name="agreement"),
    path("studies/<slug:slug>/frames/<int:pk>/", history.frame, name="frame"),
    path("frames/<int:pk>/reopen/", history.reopen, name="reopen"),
    path("revisions/<uuid:pk>/restore/", history.restore, name="restore"),
    path("reviews/<int:pk>/undo/", queue.undo, name="undo-review"),
]
api = [
    path("studies/<slug:slug>/review/", decisions.Queue.as_view(), name="review"),
    path("studies/<slug:slug>/review/approve/", decisions.approve_many, name="approve-many"),
    path("studies/<slug:slug>/review/agreement/", decisions.agreement_of, name="agreement"),
    path("revisions/<uuid:pk>/", history_api.revision, name="revision"),
    path("revisions/<uuid:pk>/approve/", decisions.approve, name="approve"),
    path("revisions/<uuid:pk>/return/", decisions.send_back, name="return"),
    path("revisions/<uuid:pk>/restore/", history_api.restore, name="restore"),
    path("reviews/<int:pk>/undo/", decisions.undo, name="undo-review"),
    path("frames/<int:pk>/history/", history_api.History.as_view(), name="history"),
    path("frames/<int:pk>/reopen/", decisions.reopen, name="reopen"),
]
