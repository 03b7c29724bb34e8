from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.db import IntegrityError
from psycopg.errors import ForeignKeyViolation
from rest_framework.exceptions import APIException, NotFound, ParseError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from mlcore.errors import Refusal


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
