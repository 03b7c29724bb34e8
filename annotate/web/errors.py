"""How pages and the API answer what goes wrong."""

import logging
import shutil
import sys
from typing import Any

from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.log import log_response
from django.views import defaults
from psycopg.errors import ForeignKeyViolation
from rest_framework.exceptions import APIException, NotFound, ParseError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from annotate.runtime import home, outages
from mlcore.errors import Refusal

_ROOM_FOR_POSTGRESQL = 32 * 2**20
"""Two files of its write-ahead log. With less, a full disk is why it has stopped."""
logger = logging.getLogger(__name__)


class Gone(APIException):
    """Unlike 404, which may pass, this tells the editor to forget the edits that it could not send."""

    status_code = 410
    default_detail = "This frame is no longer in the study. Reload the page to go on."


def has_vanished(exception: Exception) -> bool:
    """A row that the request had found was deleted under it, as when its patient is withdrawn or merged."""
    is_orphan = isinstance(exception, IntegrityError) and isinstance(exception.__cause__, ForeignKeyViolation)
    return is_orphan or isinstance(exception, ObjectDoesNotExist)


def answer_exception(exception: Exception, context: dict[str, Any]) -> Response | None:
    """The API answers a refusal with 400 and `{"detail": message}`."""
    if isinstance(exception, Refusal):
        exception = ParseError(str(exception), code="refused")
    elif has_vanished(exception):
        exception = NotFound()
    return exception_handler(exception, context)


def error_response(request: HttpRequest, detail: str, status: int) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": detail}, status=status)
    # Without the request, since showing who is signed in needs the database.
    return render(None, "400.html", {"refusal": detail}, status=status)


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's last handler, and so the only one that also sees a failure in reading the session."""
    if not (outage := outages.cause(sys.exception())):
        return defaults.server_error(request)
    if settings.PRIVATE_DATABASE and shutil.disk_usage(home.HOME).free < _ROOM_FOR_POSTGRESQL:
        outage = outages.DISK_FULL
    status = 507 if outage == outages.DISK_FULL else 503
    response = error_response(request, f"{outage} Your saved work is safe. Try again shortly.", status)
    # This line takes the place of a traceback for every request.
    log_response(outage, response=response, logger=logger)
    return response
