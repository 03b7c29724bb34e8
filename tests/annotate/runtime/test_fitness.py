import shutil

import pytest
from django.db import connection, transaction

from annotate.runtime import fitness
from mlcore.errors import Refusal


def test_a_database_works_only_with_its_own_files(db, settings, tmp_path):
    mark, settings.MEDIA_ROOT = settings.MEDIA_ROOT / fitness.MARK, tmp_path
    with pytest.raises(Refusal, match="files are not in"):
        fitness.require_own_store()
    shutil.copy(mark, tmp_path)
    fitness.require_own_store()

    with connection.cursor() as cursor:
        cursor.execute("UPDATE installation SET id = DEFAULT, paired = false")
    with pytest.raises(Refusal, match="belong to another database"):
        fitness.require_own_store()


def test_a_first_start_that_dies_after_marking_the_store_can_be_repeated(db, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    with connection.cursor() as cursor:
        cursor.execute("UPDATE installation SET paired = false")
    with transaction.atomic():
        fitness.require_own_store()
        transaction.set_rollback(True)
    written = (tmp_path / fitness.MARK).read_text()
    fitness.require_own_store()
    assert (tmp_path / fitness.MARK).read_text() == written


def test_a_pooler_is_refused(db):
    """It greets a client with a process id of its own making."""
    fitness.require_own_session()

    def elsewhere(execute, sql, *arguments):
        return execute(f"{sql} + 1", *arguments)

    with connection.execute_wrapper(elsewhere), pytest.raises(Refusal, match="pooler"):
        fitness.require_own_session()
