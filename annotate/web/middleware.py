from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

from annotate.web import inputs
from annotate.web.errors import has_vanished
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

    def process_view(
        self, request: HttpRequest, view: object, _: object, arguments: dict[str, Any]
    ) -> HttpResponse | None:
        # The API checks a body as it parses it, once it knows who sent it.
        is_api = hasattr(view, "cls")
        try:
            inputs.check([arguments, *request.GET.lists(), *(() if is_api else request.POST.lists())])
        except Refusal as refusal:
            if is_api:
                return JsonResponse({"detail": str(refusal)}, status=400)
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
