from typing import Any

from django.apps import AppConfig
from django.contrib.auth import signals


class Accounts(AppConfig):
    name = "annotate.accounts"

    def ready(self) -> None:
        from allauth.account.signals import password_changed, password_set
        from allauth.mfa.signals import authenticator_added, authenticator_removed

        from annotate.accounts import audit, services
        from annotate.accounts.models import User

        def signed_in(user: User, **_: Any) -> None:
            audit.record("signed in", user, by=user, study_id=None)

        def failed(credentials: dict[str, str], **_: Any) -> None:
            # A name that matches nobody is not kept: it is often a password typed into the wrong box.
            if user := User.objects.filter(username__iexact=credentials.get("username", "")).first():
                audit.record("failed to sign in", user, by=user, study_id=None)

        def new_password(user: User, **_: Any) -> None:
            services.after_new_password(user)

        def second_factor(user: User, **_: Any) -> None:
            audit.record("changed two-factor sign-in", user, by=user, study_id=None)

        for signal in (password_changed, password_set):
            signal.connect(new_password, weak=False)
        for signal in (authenticator_added, authenticator_removed):
            signal.connect(second_factor, weak=False)
        signals.user_logged_in.connect(signed_in, weak=False)
        signals.user_login_failed.connect(failed, weak=False)
