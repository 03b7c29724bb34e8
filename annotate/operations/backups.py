"""One zip file that holds the database and the stored files, as they stood at one moment."""

import json
import os
import subprocess
import tempfile
import zipfile
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

from django.apps import apps
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import FileField
from django.utils import timezone
from psycopg.pq import Conninfo

from annotate.accounts import audit
from annotate.accounts.models import BACKED_UP, User
from annotate.cases.models import Footage
from annotate.imports.models import Upload
from annotate.imports.scratch import scratch_folder
from annotate.operations.archives import DUMP, FILES, FORMAT, MANIFEST, unpack
from annotate.runtime import postgres
from annotate.sam.models import CachedEmbedding
from annotate.specimens.models import Analysis
from annotate.studies.models import Study
from annotate.withdrawal.models import Withdrawal
from mlcore.errors import Refusal

MOST_TRIES = 5
_WITHOUT_ROWS = [CachedEmbedding._meta.db_table, "cache", "django_session", "jobs_worker"]
Tick = Callable[[int], object]
"""Called with the number of bytes just copied."""


def write(target: Path, tick: Tick) -> dict[str, Any]:
    """People may go on working. `missing` in the result lists files that rows name and storage lacks."""
    if target.exists():
        raise Refusal(f"{target} exists. Choose a new name.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        partial = Path(scratch, "backup.zip")
        for _ in range(MOST_TRIES):
            withdrawals, studies = Withdrawal.objects.count(), list(Study.objects.all())
            with open(partial, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                with zipfile.ZipFile(file, "w") as archive:
                    result = _fill(archive, tick)
                file.flush()
                os.fsync(file.fileno())
            # Otherwise the archive may hold a patient who has been withdrawn since it was begun.
            if withdrawals == Withdrawal.objects.count():
                partial.rename(target)
                for study in studies:
                    audit.record(BACKED_UP, study, by=None, study_id=study.pk)
                return {"file": str(target), "bytes": target.stat().st_size, **result}
    raise Refusal("Patients kept being withdrawn during the backup. Try again afterwards.")


def restore(source: Path, tick: Tick) -> dict[str, Any]:
    """Into an installation with no users and no studies. The caller migrates afterwards."""
    if User.objects.exists() or Study.objects.exists():
        raise Refusal("This installation has users or studies already. Restore into an empty LITHOTRACE_HOME.")
    written: list[str] = []
    try:
        with scratch_folder() as scratch:
            with source.open("rb") as file, (scratch / DUMP).open("wb") as dump:
                made_at, names = unpack(file, dump, lambda name, content: _store(name, content, written, tick))
            _restore_database(scratch / DUMP)
    except BaseException:
        for name in written:
            default_storage.delete(name)
        raise
    return {"made_at": made_at, "files": len(names)}


def named_by_rows() -> set[str]:
    """The files that are worth keeping. Embeddings and checkpoints can be made again."""
    whole = {
        name
        for model in apps.get_models()
        for field in model._meta.concrete_fields
        if isinstance(field, FileField) and model is not CachedEmbedding
        for name in model._base_manager.values_list(field.name, flat=True).iterator()
        if name
    }
    in_parts = (model._base_manager.values_list("parts", flat=True) for model in (Upload, Footage, Analysis))
    return whole.union(*chain(*in_parts))


def _fill(archive: zipfile.ZipFile, tick: Tick) -> dict[str, Any]:
    """The bulk is copied first, so that the database's moment has only a few files to catch up with."""
    copied = set[str]()

    def copy(names: set[str]) -> set[str]:
        """Gives those that storage lacks."""
        copied.update(name for name in sorted(names - copied) if _copy(name, archive, tick))
        return names - copied

    lost = copy(named_by_rows())
    for _ in range(MOST_TRIES):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            cursor.execute("SELECT pg_export_snapshot()")
            (snapshot,) = cursor.fetchone()
            missing = copy(needed := named_by_rows())
            # A file that is missing for the first time may have been replaced just after this moment.
            if missing <= lost:
                _write_database(archive, snapshot, outdated=copied - needed)
                return {"files": len(needed - missing), "missing": sorted(missing)}
        lost = missing
    raise Refusal("Files kept changing during the backup. Try again once the blanking has been redone.")


def _copy(name: str, archive: zipfile.ZipFile, tick: Tick) -> bool:
    try:
        file = default_storage.open(name)
    except FileNotFoundError:
        return False
    with file, archive.open(FILES + name, "w", force_zip64=True) as entry:
        for chunk in file.chunks(2**20):
            tick(entry.write(chunk))
    return True


def _write_database(archive: zipfile.ZipFile, snapshot: str, outdated: set[str]) -> None:
    manifest = {
        "format": FORMAT,
        "made_at": timezone.now().isoformat(timespec="seconds"),
        "migrations": sorted(MigrationLoader(connection).applied_migrations),
        "outdated": sorted(outdated),
    }
    archive.writestr(MANIFEST, json.dumps(manifest))
    # The broker's tables, and the row that pairs this database with its file store.
    skipped = [f"--exclude-table={pattern}" for pattern in ("kombu_*", "*_id_sequence", "installation")]
    skipped += [f"--exclude-table-data={table}" for table in _WITHOUT_ROWS]
    with archive.open(DUMP, "w", force_zip64=True) as entry:
        _client("pg_dump", "--format=custom", f"--snapshot={snapshot}", *skipped, output=entry)


def _store(name: str, content: IO[bytes], written: list[str], tick: Tick) -> None:
    default_storage.delete(name)
    written.append(default_storage.save(name, file := File(content)))
    tick(file.size)


def _restore_database(dump: Path) -> None:
    """In one transaction, which first drops the empty tables: an older backup may not know them all."""
    tables = [*connection.introspection.django_table_names(only_existing=True), "django_migrations", "cache"]
    drop = f"--command=DROP TABLE {', '.join(map(connection.ops.quote_name, tables))} CASCADE"
    script = dump.with_suffix(".sql")
    with script.open("w+b") as file:
        _client("pg_restore", "--clean", "--if-exists", "--no-owner", "--no-acl", "--file=-", str(dump), output=file)
        file.seek(0)
        # From version 17, every script begins with a setting that older servers reject.
        head = file.read(2048).replace(b"\nSET transaction_timeout", b"\n--  transaction_timeout")
        file.seek(0)
        file.write(head)
    strictly = ["--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1"]
    # Without statistics, the first pages would be planned as if the tables were empty.
    _client("psql", *strictly, drop, f"--file={script}", "--command=ANALYZE")


def _client(name: str, *arguments: str, output: IO[bytes] | None = None) -> None:
    # All that DATABASE_URL says, such as a client certificate, and not on the command line, which others can read.
    given = connection.get_connection_params()
    variables = {each.keyword.decode(): each.envvar.decode() for each in Conninfo.get_defaults() if each.envvar}
    environment = os.environ | {variables[key]: str(given[key]) for key in variables if given.get(key)}
    with tempfile.TemporaryFile("w+") as errors:
        command = [str(postgres.program(name)), *arguments]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=errors) as process:
            while chunk := cast(IO[bytes], process.stdout).read(2**20):
                if output:
                    output.write(chunk)
        if process.returncode:
            errors.seek(0)
            causes = [line.strip() for line in errors if "NOTICE" not in line and "error" in line.lower()]
            raise Refusal(f"{name} failed: {' '.join(causes[:1])}")
