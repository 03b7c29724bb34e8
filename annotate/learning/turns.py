"""One training at a time on each GPU, or on each host that has none, whichever process runs it."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from django.db import OperationalError, connection, transaction
from psycopg.errors import LockNotAvailable

from annotate.jobs.running import Run
from mlcore import devices

MILLISECONDS_BETWEEN_LOOKS = 3000


def device_name() -> str:
    """A GPU's own id, because containers that share it have different host names and number it differently."""
    device = devices.best()
    return str(torch.cuda.get_device_properties(device).uuid) if device.type == "cuda" else socket.gethostname()


@contextmanager
def turn(run: Run) -> Iterator[None]:
    """The database holds the lock, so it ends with the process."""
    name = f"training on {device_name()}"
    while not _locked(name):
        run.progress(0, 0, "Waiting for another run to finish")
    try:
        yield
    finally:
        torch.cuda.empty_cache()
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", [name])


def _locked(name: str) -> bool:
    """Waiting in the database's queue, unlike trying again later, catches the moment between a search's folds."""
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SELECT set_config('lock_timeout', %s, true)", [str(MILLISECONDS_BETWEEN_LOOKS)])
            cursor.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [name])
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise
        return False
    return True
