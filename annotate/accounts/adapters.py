"""Bends django-allauth to our rule: an account comes only from an invitation."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from django.db import transaction
from django.http import HttpRequest

from annotate.accounts import services
from annotate.accounts.models import Invitation, User
from mlcore.errors import Refusal

INVITATION_KEY = "invitation"


class PasswordAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        """allauth counts failures by the name as typed, though several spellings find one account.

        Counting by the account's password also ends a lockout as soon as there is a new one.
        """
        name = credentials.get("username", "")
        user = User.objects.filter(username__iexact=name).first()
        super().pre_authenticate(request, username=user.get_session_auth_hash() if user else name.upper())

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *more: Any, **named: Any
    ) -> None:
        # The page itself shows who is signed in.
        if not str(message_template).endswith(("logged_in.txt", "logged_out.txt")):
            super().add_message(request, level, message_template, *more, **named)


class ProviderAdapter(DefaultSocialAccountAdapter):
    """Somebody who opened an invitation may join with the hospital's own sign-in."""

    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        return _invitation(request) is not None

    @transaction.atomic
    def save_user(self, request: HttpRequest, sociallogin: SocialLogin, form: Any = None) -> User:
        if not (invitation := _invitation(request)):
            raise Refusal("Your invitation has been used or has expired. Ask for a new one.")
        # We send no e-mail, and an unverified address would stop the user from setting up a second factor.
        sociallogin.email_addresses, sociallogin.user.email = [], ""
        user = super().save_user(request, sociallogin, form)
        services.accept(invitation=invitation, user=user)
        return user


def _invitation(request: HttpRequest) -> Invitation | None:
    return services.usable_invitations().filter(pk=request.session.get(INVITATION_KEY, 0)).first()
