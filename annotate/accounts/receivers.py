"""What follows a sign-in, and a change to how somebody signs in."""

from typing import Any

from allauth.account.signals import password_changed, password_set
from allauth.mfa.signals import authenticator_added, authenticator_removed
from django.contrib.auth.signals import user_logged_in, user_login_failed
from django.dispatch import receiver

from annotate.accounts import audit, services
from annotate.accounts.models import User
from annotate.accounts.sessions import SessionStore


@receiver(user_logged_in)
def signed_in(user: User, **_: Any) -> None:
    audit.record("signed in", user, by=user, study_id=None)
    SessionStore.clear_expired()


@receiver(user_login_failed)
def failed(credentials: dict[str, str], **_: Any) -> None:
    # A name that matches nobody is not kept: it is often a password typed into the wrong box.
    if user := User.objects.filter(username__iexact=credentials.get("username", "")).first():
        audit.record("failed to sign in", user, by=user, study_id=None)


@receiver([password_changed, password_set])
def new_password(user: User, **_: Any) -> None:
    services.after_new_password(user)


@receiver([authenticator_added, authenticator_removed])
def second_factor(user: User, **_: Any) -> None:
    audit.record("changed two-factor sign-in", user, by=user, study_id=None)
