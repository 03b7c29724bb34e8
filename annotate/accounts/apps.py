from typing import Any

from django.apps import AppConfig
from django.contrib.auth import signals


class Accounts(AppConfig):
    name = "annotate.accounts"

    def ready(self) -> None:
        from annotate.accounts import audit
        from annotate.accounts.models import User

        def signed_in(user: User, **_: Any) -> None:
            audit.record("signed in", user, by=user, study_id=None)

        def failed(credentials: dict[str, str], **_: Any) -> None:
            # A name that matches nobody is not kept: it is often a password typed into the wrong box.
            if user := User.objects.filter(username__iexact=credentials.get("username", "")).first():
                audit.record("failed to sign in", user, by=user, study_id=None)

        signals.user_logged_in.connect(signed_in, weak=False)
        signals.user_login_failed.connect(failed, weak=False)
