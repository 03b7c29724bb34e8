from django.contrib.auth.views import LoginView, LogoutView
from django.urls import URLPattern, path

from annotate.accounts import views

pages = [
    path("sign-in/", LoginView.as_view(template_name="accounts/sign_in.html"), name="login"),
    path("sign-out/", LogoutView.as_view(), name="logout"),
    path("join/<slug:token>/", views.join, name="join"),
    path("account/", views.account, name="account"),
    path("account/revoke-token/", views.revoke_token, name="revoke-token"),
]
api: list[URLPattern] = []
