"""A database that is running and up to date, whichever one the settings name."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection, connections
from django.db.migrations.executor import MigrationExecutor

from annotate.runtime import fitness, home, locks, postgres
from mlcore.errors import Refusal


@contextmanager
def running() -> Iterator[None]:
    home.folder("files")
    with postgres.held() if settings.PRIVATE_DATABASE else nullcontext():
        try:
            yield
        finally:
            connections.close_all()


@contextmanager
def opened() -> Iterator[None]:
    with running():
        try:
            connection.ensure_connection()
        except OperationalError as error:
            raise Refusal(f"Cannot reach the database: {str(error).splitlines()[0]}") from error
        fitness.require_own_session()
        migrate()
        fitness.require_own_store()
        yield


def migrate() -> None:
    with locks.meanwhile("migrations"):
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, skip_checks=True)
