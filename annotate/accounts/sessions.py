"""The two lookups that begin every request, in plain SQL: building them with the ORM costs more than running them."""

from typing import Any

from allauth.account.auth_backends import AuthenticationBackend
from django.contrib.sessions.backends import db
from django.contrib.sessions.backends.base import UpdateError
from django.db import OperationalError, connection
from django.utils import timezone

from annotate.accounts.models import User
from annotate.runtime import outages


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT session_data FROM django_session WHERE session_key = %s AND expire_date > %s",
                [self.session_key, timezone.now()],
            )
            row = cursor.fetchone()
        return self.decode(row[0]) if row else super().load()

    def save(self, must_create: bool = False) -> None:
        """Django takes any database error here for a sign-out, and answers 400 to a request that took effect."""
        try:
            super().save(must_create)
        except UpdateError as error:
            if outages.cause(error):
                raise OperationalError from error
            raise


class Backend(AuthenticationBackend):
    def get_user(self, user_id: int) -> User | None:
        return next(iter(User.objects.raw("SELECT * FROM accounts_user WHERE id = %s AND is_active", [user_id])), None)
