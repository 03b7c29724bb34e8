"""One zip file that holds the database and the stored files, as they stood at one moment."""

import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from django.apps import apps
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import FileField
from django.utils import timezone

from annotate.accounts.models import User
from annotate.runtime import postgres
from annotate.sam.models import CachedEmbedding
from annotate.studies.models import Study
from mlcore.errors import Refusal

FORMAT = 1
MOST_TRIES = 3
_MANIFEST, _DUMP, _FILES = "lithotrace-backup.json", "database.dump", "files/"
_CACHE_FOLDER = "embeddings"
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
            with open(partial, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                with zipfile.ZipFile(file, "w") as archive:
                    needed = _write_database(archive)
                    copied = _write_files(archive, tick)
                file.flush()
                os.fsync(file.fileno())
            missing = needed - copied
            # Otherwise somebody replaced or erased a file after the database was read, and the two disagree.
            if not missing or missing <= _named_by_rows():
                partial.rename(target)
                return {
                    "file": str(target),
                    "bytes": target.stat().st_size,
                    "files": len(copied),
                    "missing": sorted(missing),
                }
    raise Refusal("Files kept changing during the backup. Try again once blanking or withdrawal has finished.")


def restore(source: Path, tick: Tick) -> dict[str, Any]:
    """Into an installation with no users and no studies. The caller migrates afterwards."""
    if User.objects.exists() or Study.objects.exists():
        raise Refusal("This installation has users or studies already. Restore into an empty LITHOTRACE_HOME.")
    written: list[str] = []
    try:
        with zipfile.ZipFile(source) as archive, tempfile.NamedTemporaryFile() as dump:
            manifest = _manifest(archive)
            shutil.copyfileobj(archive.open(_DUMP), dump)
            dump.flush()
            for entry in archive.infolist():
                if entry.filename.startswith(_FILES):
                    written.append(_restore_file(archive, entry))
                    tick(entry.file_size)
            _restore_database(Path(dump.name))
    except BaseException as error:
        for name in written:
            default_storage.delete(name)
        if isinstance(error, zipfile.BadZipFile | KeyError):
            raise Refusal(f"{source} is not a whole Lithotrace backup: {error}") from error
        raise
    return {"made_at": manifest["made_at"], "files": len(written)}


@transaction.atomic
def _write_database(archive: zipfile.ZipFile) -> set[str]:
    """Dump it, and give the files that its rows named at that same moment."""
    with connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        cursor.execute("SELECT pg_export_snapshot()")
        (snapshot,) = cursor.fetchone()
    migrations = sorted(MigrationLoader(connection).applied_migrations)
    manifest = {"format": FORMAT, "made_at": timezone.now().isoformat(timespec="seconds"), "migrations": migrations}
    archive.writestr(_MANIFEST, json.dumps(manifest))
    skipped = ["--exclude-table=kombu_*", "--exclude-table=*_id_sequence"]
    skipped += [f"--exclude-table-data={table}" for table in _WITHOUT_ROWS]
    with archive.open(_DUMP, "w", force_zip64=True) as entry:
        _client("pg_dump", "--format=custom", f"--snapshot={snapshot}", *skipped, output=entry)
    return _named_by_rows()


def _write_files(archive: zipfile.ZipFile, tick: Tick) -> set[str]:
    copied = set()
    for name in _stored(""):
        try:
            file = default_storage.open(name)
        except FileNotFoundError:
            continue
        with file, archive.open(_FILES + name, "w", force_zip64=True) as entry:
            for chunk in file.chunks(2**20):
                tick(entry.write(chunk))
        copied.add(name)
    return copied


def _stored(folder: str) -> Iterator[str]:
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    yield from (folder + name for name in files)
    for name in folders:
        if folder + name != _CACHE_FOLDER:
            yield from _stored(f"{folder}{name}/")


def _named_by_rows() -> set[str]:
    return {
        name
        for model in apps.get_models()
        for field in model._meta.concrete_fields
        if isinstance(field, FileField) and model is not CachedEmbedding
        for name in model._base_manager.values_list(field.name, flat=True).iterator()
        if name
    }


def _manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    manifest = json.loads(archive.read(_MANIFEST))
    known = MigrationLoader(connection).disk_migrations
    if manifest["format"] > FORMAT or any((app, name) not in known for app, name in manifest["migrations"]):
        raise Refusal("This backup was made by a later version of Lithotrace. Upgrade, then restore it.")
    return manifest


def _restore_file(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> str:
    name = PurePosixPath(entry.filename.removeprefix(_FILES))
    if name.is_absolute() or ".." in name.parts:
        raise Refusal("The backup names a file outside the data folder.")
    default_storage.delete(str(name))
    # Checked first, because storage would keep the part that it had written before finding damage.
    with tempfile.SpooledTemporaryFile(32 * 2**20) as whole:
        shutil.copyfileobj(archive.open(entry), whole)
        return default_storage.save(str(name), File(whole))


def _restore_database(dump: Path) -> None:
    """In one transaction, which first drops the empty tables: an older backup may not know them all."""
    tables = [*connection.introspection.django_table_names(only_existing=True), "django_migrations", "cache"]
    with tempfile.NamedTemporaryFile() as script:
        script.write(f"DROP TABLE {', '.join(map(connection.ops.quote_name, tables))} CASCADE;\n".encode())
        _client("pg_restore", "--clean", "--if-exists", "--no-owner", "--no-acl", "--file=-", str(dump), output=script)
        script.flush()
        _client("psql", "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", f"--file={script.name}")


def _client(name: str, *arguments: str, output: IO[bytes] | None = None) -> None:
    given = connection.get_connection_params()
    names = {"dbname": "PGDATABASE", "user": "PGUSER", "password": "PGPASSWORD", "host": "PGHOST", "port": "PGPORT"}
    names |= {"sslmode": "PGSSLMODE", "sslrootcert": "PGSSLROOTCERT"}
    environment = os.environ | {variable: str(given[key]) for key, variable in names.items() if given.get(key)}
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
