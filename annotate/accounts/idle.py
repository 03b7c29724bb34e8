"""A sign-in lasts while its user is active."""

import time
from collections.abc import Callable

from django.contrib.auth import SESSION_KEY
from django.http import HttpRequest, HttpResponse

SECONDS_BETWEEN_EXTENSIONS = 60
_SENT_BY_TIMERS = {"job-progress", "renew"}


def extend_while_active(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        match, session, now = request.resolver_match, request.session, int(time.time())
        is_activity = match and match.url_name not in _SENT_BY_TIMERS and session.accessed and SESSION_KEY in session
        # Changing a session restarts its lifetime. Doing so on every request would add a write to every click.
        if is_activity and now - session.get("active_at", 0) > SECONDS_BETWEEN_EXTENSIONS:
            session["active_at"] = now
        return response

    return middleware
