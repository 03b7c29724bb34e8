"""Files in the data folder."""

import errno
import os
import shutil
from pathlib import Path

from django.core.files import File
from django.core.files.storage import FileSystemStorage

RESERVED_BYTES = 500 * 10**6
"""Files leave this much to the database, so that tracers can still save. With none, PostgreSQL stops."""


class DurableStorage(FileSystemStorage):
    """Django's own returns before the bytes are on the disk, so after a power cut a row could name half a file."""

    def _save(self, name: str, content: File) -> str:
        root = Path(self.location)
        existing = next(folder for folder in Path(self.path(name)).parents if folder.exists())
        if shutil.disk_usage(existing).free - content.size < RESERVED_BYTES:
            raise OSError(errno.ENOSPC, "The disk is full")
        try:
            name = super()._save(name, content)  # type: ignore[misc]
            # The file, and each folder that has gained an entry on the way to it.
            for path in (root / name, *(root / name).parents):
                _flush(path)
                if path == existing:
                    break
        except BaseException:
            self.delete(name)
            raise
        return name


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
