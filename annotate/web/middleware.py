from collections.abc import Callable

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

from mlcore.errors import Refusal

# Signing in through a provider is a form that is redirected to it, and from there wherever it chooses.
_FORM_TARGETS = "*" if settings.OIDC_ISSUER else "'self'"
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; "
    f"form-action {_FORM_TARGETS}; frame-ancestors 'none'"
)


class ProductMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        response.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        response.setdefault("Cache-Control", "private, no-cache")
        return response

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        """Show a refusal on the page that the button was on."""
        if not isinstance(exception, Refusal):
            return None
        origin = request.headers.get("Referer", "")
        if request.method == "POST" and url_has_allowed_host_and_scheme(origin, request.get_host()):
            messages.error(request, str(exception))
            return HttpResponseRedirect(origin)
        return render(request, "400.html", {"refusal": exception}, status=400)
