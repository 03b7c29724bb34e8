"""Errors that are nobody's mistake and that pass: the database or the file store is away, or the disk is full."""

import errno
from typing import NoReturn

import psycopg
from botocore import exceptions as s3

from mlcore.errors import Refusal

DISK_FULL = "The server's disk is full."
DATABASE_AWAY = "The database is not available at the moment."
STORE_AWAY = "The file store is not available at the moment."
# By SQLSTATE: a lost connection, a deadlock, too little memory or too many connections, and a shutdown.
_PASSING_STATES = ("08", "40", "53", "57P")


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
    if _is_from_store(error):
        return STORE_AWAY
    return cause(error.__cause__ or error.__context__)


def _is_from_store(error: BaseException) -> bool:
    """Expired keys and a used-up quota count too: they get mended, and no file or job is to blame for them."""
    if isinstance(error, s3.ClientError):
        return error.response.get("Error", {}).get("Code") not in ("404", "NoSuchKey")
    return isinstance(error, s3.BotoCoreError) or getattr(error, "errno", None) in (errno.EROFS, errno.ESTALE)


def refuse_unless_store_away(error: OSError, failure: str) -> NoReturn:
    """S3's timeouts are OSErrors too, and those pass, so they go on up to be tried again."""
    if cause(error) == STORE_AWAY:
        raise error
    raise Refusal(f"{failure}: {error.strerror}.") from error
