"""The two lookups that begin every request, in plain SQL: building them with the ORM costs more than running them."""

from typing import Any

from allauth.account.auth_backends import AuthenticationBackend
from django.contrib.sessions.backends import db
from django.db import connection
from django.utils import timezone

from annotate.accounts.models import User


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT session_data FROM django_session WHERE session_key = %s AND expire_date > %s",
                [self.session_key, timezone.now()],
            )
            row = cursor.fetchone()
        return self.decode(row[0]) if row else super().load()


class Backend(AuthenticationBackend):
    def get_user(self, user_id: int) -> User | None:
        return next(iter(User.objects.raw("SELECT * FROM accounts_user WHERE id = %s AND is_active", [user_id])), None)
