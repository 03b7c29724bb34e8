from django.urls import path

from annotate.studies import api as endpoints
from annotate.studies import views

pages = [
    path("new-study/", views.new_study, name="new-study"),
    path("studies/<slug:slug>/settings/", views.settings, name="settings"),
    path("studies/<slug:slug>/settings/labels/", views.labels, name="labels"),
    path("studies/<slug:slug>/settings/labels/add/", views.add_label, name="add-label"),
    path("studies/<slug:slug>/settings/labels/<int:pk>/remove/", views.remove_label, name="remove-label"),
    path("studies/<slug:slug>/people/", views.people, name="people"),
    path("studies/<slug:slug>/people/<int:pk>/", views.member, name="member"),
    path("studies/<slug:slug>/people/<int:pk>/password/", views.password_link, name="password-link"),
    path("studies/<slug:slug>/people/invitations/<int:pk>/revoke/", views.revoke_invitation, name="revoke-invitation"),
    path("studies/<slug:slug>/protocol/", views.protocol, name="protocol"),
    path("studies/<slug:slug>/protocol/<int:version>/", views.protocol, name="protocol-version"),
    path("studies/<slug:slug>/protocol/panel/", views.protocol, {"template": "protocol_panel"}, name="protocol-panel"),
    path("studies/<slug:slug>/protocol/edit/", views.edit_protocol, name="edit-protocol"),
    path("examples/<int:pk>/", views.example, name="example"),
]
api = [
    path("studies/", endpoints.Studies.as_view(), name="studies"),
    path("studies/<slug:slug>/", endpoints.OneStudy.as_view(), name="study"),
    path("studies/<slug:slug>/labels/", endpoints.Labels.as_view(), name="labels"),
    path("studies/<slug:slug>/labels/<int:pk>/", endpoints.OneLabel.as_view(), name="label"),
    path("studies/<slug:slug>/members/", endpoints.Members.as_view(), name="members"),
    path("studies/<slug:slug>/members/<int:pk>/", endpoints.OneMember.as_view(), name="member"),
    path("studies/<slug:slug>/invitations/", endpoints.Invitations.as_view(), name="invitations"),
    path("studies/<slug:slug>/protocol/", endpoints.CurrentProtocol.as_view(), name="protocol"),
]
