"""Room on the local disk for an import's unpacked files."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from annotate.runtime import home


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """In the data folder, because the files hold identifiers and /tmp may be memory.

    A folder is locked while in use, so what a killed import left behind is known, and removed by the next.
    """
    with home.locked("import-scratch"):
        for old in home.folder("import-scratch").iterdir():
            with suppress(OSError):
                held = _hold(old)
                shutil.rmtree(old)
                os.close(held)
        folder = Path(tempfile.mkdtemp(dir=home.folder("import-scratch")))
        held = _hold(folder)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(held)


def _hold(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise
    return descriptor
