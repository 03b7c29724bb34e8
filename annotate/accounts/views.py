from typing import Any

from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.views import PasswordResetConfirmView
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from knox.models import AuthToken

from annotate.accounts import audit, services
from annotate.accounts.adapters import INVITATION_KEY
from annotate.accounts.models import User
from annotate.studies.access import visitor


class SignUpForm(UserCreationForm[User]):
    class Meta:
        model = User
        fields = ["username"]
        help_texts = {"username": "Colleagues see this beside your work. No spaces."}


@login_not_required
def join(request: HttpRequest, token: str) -> HttpResponse:
    invitation = services.find_invitation(token)
    if invitation is None:
        return render(request, "accounts/link_spent.html", status=404)
    request.session[INVITATION_KEY] = invitation.pk
    form = None if request.user.is_authenticated else SignUpForm(request.POST or None)
    if request.method == "POST" and (form is None or form.is_valid()):
        user = form.save(commit=False) if form else visitor(request)
        services.accept(invitation=invitation, user=user)
        login(request, user)
        return redirect(invitation.study or "home")
    return render(request, "accounts/join.html", {"form": form, "invitation": invitation})


class Reset(PasswordResetConfirmView):
    template_name = "accounts/reset.html"
    success_url = reverse_lazy("login")

    @transaction.atomic
    def form_valid(self, form: Any) -> HttpResponse:
        services.after_new_password(form.user)
        return super().form_valid(form)


@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user, new_token = visitor(request), None
    if "create_token" in request.POST:
        _, new_token = AuthToken.objects.create(user, expiry=None)
        audit.record("created a token", user, by=user, study_id=None)
    tokens = AuthToken.objects.filter(user=user).order_by("created")
    return render(request, "accounts/account.html", {"tokens": tokens, "new_token": new_token})


@require_POST
def revoke_token(request: HttpRequest) -> HttpResponse:
    user = visitor(request)
    if AuthToken.objects.filter(user=user, token_key=request.POST.get("key", "")).delete()[0]:
        audit.record("revoked a token", user, by=user, study_id=None)
    return redirect("account")
