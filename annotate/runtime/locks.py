"""Locks on things that have no row yet."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection


def until_commit(*name: object) -> None:
    _call("pg_advisory_xact_lock", name)


@contextmanager
def meanwhile(*name: object) -> Iterator[None]:
    """For work too long to do in a transaction. It excludes `until_commit` of the same name in other processes."""
    _call("pg_advisory_lock", name)
    try:
        yield
    finally:
        _call("pg_advisory_unlock", name)


def _call(function: str, name: tuple[object, ...]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(hashtextextended(%s, 0))", [repr(name)])
