from typing import Any

from rest_framework.exceptions import ParseError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from mlcore.errors import Refusal


def answer_exception(exception: Exception, context: dict[str, Any]) -> Response | None:
    """The API answers a refusal with 400 and `{"detail": message}`."""
    if isinstance(exception, Refusal):
        exception = ParseError(str(exception), code="refused")
    return exception_handler(exception, context)
