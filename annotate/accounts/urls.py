from allauth.account import views as allauth
from django.contrib.auth.views import LogoutView
from django.urls import include, path

from annotate.accounts import audit_log, views

pages = [
    path("join/<slug:token>/", views.join, name="join"),
    path("reset/<uidb64>/<token>/", views.Reset.as_view(), name="reset"),
    path("sign-in/", allauth.login, name="login"),
    path("sign-out/", LogoutView.as_view(), name="logout"),
    path("account/", views.account, name="account"),
    path("account/revoke-token/", views.revoke_token, name="revoke-token"),
    path("studies/<slug:slug>/settings/audit/", audit_log.page, name="audit"),
    # allauth, under the names that it looks for, less everything that needs e-mail.
    path("sign-in/", allauth.login, name="account_login"),
    path("sign-out/", LogoutView.as_view(), name="account_logout"),
    path("account/inactive/", allauth.account_inactive, name="account_inactive"),
    path("account/confirm/", allauth.reauthenticate, name="account_reauthenticate"),
    path("account/password/", allauth.password_change, name="account_change_password"),
    path("account/password/set/", allauth.password_set, name="account_set_password"),
    path("account/two-factor/", include("allauth.mfa.urls")),
    path("account/providers/", include("allauth.socialaccount.urls")),
    path("account/", include("allauth.socialaccount.providers.openid_connect.urls")),
]
api = [path("studies/<slug:slug>/audit/", audit_log.Events.as_view(), name="audit")]
