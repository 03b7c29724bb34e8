"""Reading a backup's zip, which may have been damaged on its way."""

import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import IO

from django.db.migrations.loader import MigrationLoader

from mlcore.errors import Refusal

FORMAT = 1
MANIFEST, DUMP, FILES = "lithotrace-backup.json", "database.dump", "files/"
_DAMAGE = (zipfile.BadZipFile, EOFError, KeyError, OverflowError, RuntimeError, TypeError, ValueError)


def unpack(source: IO[bytes], dump: IO[bytes], store: Callable[[str, IO[bytes]], object]) -> tuple[str, list[str]]:
    """Write the database's dump, and hand each file to `store`. Gives the backup's time and the files' names."""
    with _damage_explained():
        archive = zipfile.ZipFile(source)
        entries = archive.infolist()
        # A backup is never compressed, so it cannot unpack to more than its own size.
        if any(entry.compress_type != zipfile.ZIP_STORED or entry.header_offset < 0 for entry in entries):
            raise zipfile.BadZipFile("it has been packed again, or its index is damaged")
        manifest = json.loads(archive.read(MANIFEST))
        known = MigrationLoader(None).disk_migrations
        if manifest["format"] > FORMAT or any((app, name) not in known for app, name in manifest["migrations"]):
            raise Refusal("This backup was made by a later version of Lithotrace. Upgrade, then restore it.")
        shutil.copyfileobj(archive.open(DUMP), dump)
        # An entry whose name is damaged must be opened too, which is what finds the damage.
        others = set(archive.namelist()) - {MANIFEST, DUMP, *(FILES + name for name in manifest["outdated"])}
        made_at = datetime.fromisoformat(manifest["made_at"]).astimezone(UTC).isoformat()
    for entry in sorted(others):
        name = PurePosixPath(entry.removeprefix(FILES))
        # Read whole first, because storage would keep the part that it had written before finding damage.
        with tempfile.SpooledTemporaryFile(32 * 2**20) as whole:
            with _damage_explained():
                shutil.copyfileobj(archive.open(entry), whole)
            if not entry.startswith(FILES) or not name.parts or name.is_absolute() or ".." in name.parts:
                raise Refusal("The backup names a file outside the data folder.")
            store(str(name), whole)
    return made_at, [entry.removeprefix(FILES) for entry in others]


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise Refusal(f"The file is not a whole Lithotrace backup: {error}") from error
