from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

from annotate.web import inputs
from annotate.web.errors import error_response, has_vanished
from mlcore.errors import Refusal

# Signing in through a provider is a form that is redirected to it, and from there wherever it chooses.
_FORM_TARGETS = "*" if settings.OIDC_ISSUER else "'self'"
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; "
    f"form-action {_FORM_TARGETS}; frame-ancestors 'none'"
)
MOST_FORM_BYTES = 64 * 10**6


class ProductMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self._refuse_huge_form(request) or self.get_response(request)
        response.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        # Hospital computers are shared, and Back would show a stored page to whoever sits down next.
        response.setdefault("Cache-Control", "no-store")
        return response

    def _refuse_huge_form(self, request: HttpRequest) -> HttpResponse | None:
        """Django would write any amount of a form's files to disk, before it asks who sent them."""
        length = request.headers.get("Content-Length", "")
        if request.content_type != "multipart/form-data" or not length.isdecimal() or int(length) <= MOST_FORM_BYTES:
            return None
        detail = f"A form may carry {MOST_FORM_BYTES // 10**6} MB. Choose a smaller file."
        return error_response(request, detail, 413)

    def process_view(
        self, request: HttpRequest, view: object, _: object, arguments: dict[str, Any]
    ) -> HttpResponse | None:
        # The API checks a body as it parses it, once it knows who sent it.
        is_api = hasattr(view, "cls")
        try:
            if not request.headers.get("Authorization", "").isascii():
                raise Refusal("The Authorization header holds a character that is not part of a token.")
            inputs.check([arguments, *request.GET.lists(), *(() if is_api else request.POST.lists())])
        except Refusal as refusal:
            if is_api:
                return error_response(request, str(refusal), 400)
            return self.process_exception(request, refusal)
        return None

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        """Show a refusal on the page that the button was on."""
        if has_vanished(exception):
            raise Http404 from exception
        if not isinstance(exception, Refusal):
            return None
        origin = request.headers.get("Referer", "")
        if request.method == "POST" and url_has_allowed_host_and_scheme(origin, request.get_host()):
            messages.error(request, str(exception))
            return HttpResponseRedirect(origin)
        return render(request, "400.html", {"refusal": exception}, status=400)
