"""Settings that would seem to work, and lose data later."""

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection, transaction

from annotate.runtime import locks
from mlcore.errors import Refusal

MARK = "installation-id"


def require_own_session() -> None:
    """Locks and a job's sign of life belong to a database session, which a pooler hands to others."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        if cursor.fetchone() != (connection.connection.info.backend_pid,):
            raise Refusal("DATABASE_URL names a connection pooler. Point it at PostgreSQL itself.")


@transaction.atomic
def require_own_store() -> None:
    """Files are named after rows' ids, so two databases on one store would replace and delete each other's."""
    locks.until_commit("installation")
    with connection.cursor() as cursor:
        # The id is older than this transaction, so a start that dies after writing the mark still owns it.
        cursor.execute("UPDATE installation SET paired = true WHERE NOT paired")
        is_new = cursor.rowcount == 1
        cursor.execute("SELECT id::text FROM installation")
        ours = cursor.fetchone()[0].encode()
    store = settings.STORE_NAME
    try:
        with default_storage.open(MARK) as mark:
            if mark.read().strip() != ours:
                raise Refusal(
                    f"The files in {store} belong to another database. Set DATABASE_URL to that one, or use an empty "
                    "data folder or bucket."
                )
    except FileNotFoundError:
        if not is_new:
            raise Refusal(
                f"This database's files are not in {store}, which lacks their {MARK}. Check LITHOTRACE_HOME and "
                "LITHOTRACE_S3_BUCKET, or copy all the files there."
            ) from None
        default_storage.save(MARK, ContentFile(ours))
