"""The data folder."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs

from mlcore.errors import Refusal

IS_ROOT = os.geteuid() == 0
# PostgreSQL will not run as root, and its own account cannot enter root's home.
DEFAULT = Path("/var/lib/lithotrace") if IS_ROOT else platformdirs.user_data_path("lithotrace")
HOME = Path(os.environ.get("LITHOTRACE_HOME") or DEFAULT).expanduser().resolve()


def folder(name: str) -> Path:
    """A folder in the data folder that only its owner can enter."""
    try:
        HOME.mkdir(parents=True, exist_ok=True)
        (HOME / name).mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise Refusal(f"Cannot write to {HOME}: {error.strerror}. Set LITHOTRACE_HOME to another folder.") from error
    return HOME / name


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Take turns with every other process that uses this data folder."""
    with (folder("state") / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@cache
def secret_key() -> str:
    path = folder("state") / "secret-key"
    with locked("secret-key"):
        if not path.exists() or not path.stat().st_size:
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()
