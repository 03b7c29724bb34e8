import shutil

import pytest
from django.db import connection

from annotate.runtime import fitness
from mlcore.errors import Refusal


def test_a_database_works_only_with_its_own_files(db, settings, tmp_path):
    mark, settings.MEDIA_ROOT = settings.MEDIA_ROOT / fitness.MARK, tmp_path
    with pytest.raises(Refusal, match="files are not in"):
        fitness.require_own_store()
    shutil.copy(mark, tmp_path)
    fitness.require_own_store()

    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM installation")
    with pytest.raises(Refusal, match="belong to another database"):
        fitness.require_own_store()


def test_a_pooler_is_refused(db):
    """It greets a client with a process id of its own making."""
    fitness.require_own_session()

    def elsewhere(execute, sql, *arguments):
        return execute(f"{sql} + 1", *arguments)

    with connection.execute_wrapper(elsewhere), pytest.raises(Refusal, match="pooler"):
        fitness.require_own_session()
