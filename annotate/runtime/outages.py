"""Errors that are nobody's mistake and that pass: the database or the file store is away, or the disk is full."""

import errno
import logging
import shutil
import sys
from typing import NoReturn

import psycopg
from botocore import exceptions as s3
from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.log import log_response
from django.views import defaults

from annotate.runtime import home
from mlcore.errors import Refusal

DISK_FULL = "The server's disk is full."
DATABASE_AWAY = "The database is not available at the moment."
STORE_AWAY = "The file store is not available at the moment."
# By SQLSTATE: a lost connection, a deadlock, too little memory or too many connections, and a shutdown.
_PASSING_STATES = ("08", "40", "53", "57P")
_ROOM_FOR_POSTGRESQL = 32 * 2**20
"""Two files of its write-ahead log. With less, a full disk is why it has stopped."""
logger = logging.getLogger(__name__)


def cause(error: BaseException | None) -> str:
    """What to tell people if an outage lies behind the error; otherwise empty.

    Cleaning up after an outage often fails too, so the errors that led to this one count as well.
    """
    if error is None or isinstance(error, Refusal):
        return ""
    if isinstance(error, psycopg.errors.DiskFull) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return DISK_FULL
    if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08").startswith(_PASSING_STATES):
        return DATABASE_AWAY
    if isinstance(error, s3.ConnectionError | s3.HTTPClientError):
        return STORE_AWAY
    if isinstance(error, s3.ClientError) and error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500:
        return STORE_AWAY
    return cause(error.__cause__ or error.__context__)


def refuse_unless_store_away(error: OSError, failure: str) -> NoReturn:
    """S3's timeouts are OSErrors too, and those pass, so they go on up to be tried again."""
    if cause(error) == STORE_AWAY:
        raise error
    raise Refusal(f"{failure}: {error.strerror}.") from error


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's last handler, and so the only one that also sees a failure in reading the session."""
    if not (outage := cause(sys.exception())):
        return defaults.server_error(request)
    if settings.PRIVATE_DATABASE and shutil.disk_usage(home.HOME).free < _ROOM_FOR_POSTGRESQL:
        outage = DISK_FULL
    detail, status = f"{outage} Your saved work is safe. Try again shortly.", 507 if outage == DISK_FULL else 503
    response: HttpResponse
    if request.path.startswith("/api/"):
        response = JsonResponse({"detail": detail}, status=status)
    else:
        # Without the request, since showing who is signed in needs the database.
        response = render(None, "400.html", {"refusal": detail}, status=status)
    # This line takes the place of a traceback for every request.
    log_response(outage, response=response, logger=logger)
    return response
