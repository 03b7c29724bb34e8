"""The private PostgreSQL cluster: in the data folder, on a Unix socket, run from the machine's own binaries."""

import fcntl
import hashlib
import os
import pwd
import re
import shutil
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

from annotate.runtime import home
from mlcore.errors import Refusal

CLUSTER = home.HOME / "postgres"
ROLE = "lithotrace"
_LONGEST_SOCKET_FOLDER = 85
_SOCKETS = home.HOME / "socket"
if not re.fullmatch(rf"[\w/.-]{{1,{_LONGEST_SOCKET_FOLDER}}}", str(_SOCKETS), re.ASCII):
    _SOCKETS = Path("/tmp", f"lithotrace-{hashlib.sha256(bytes(home.HOME)).hexdigest()[:16]}")
_PORT = 5432
_NO_ANSWER = 2
_SECONDS_TO_RECOVER = 600
CONNECTION = {
    "ENGINE": "django.db.backends.postgresql",
    "NAME": "postgres",
    "USER": ROLE,
    "HOST": str(_SOCKETS),
    "PORT": _PORT,
}


@contextmanager
def held() -> Iterator[None]:
    """Keep the cluster running. The last process to let go stops it, so nobody loses it in mid-command."""
    with (home.folder("state") / "postgres-users.lock").open("w") as users:
        with home.locked("postgres"):
            fcntl.flock(users, fcntl.LOCK_SH)
            start()
        try:
            yield
        finally:
            with home.locked("postgres"), suppress(BlockingIOError):
                fcntl.flock(users, fcntl.LOCK_UN)
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _run("pg_ctl", "stop", "--pgdata", CLUSTER, "--mode", "fast")
                fcntl.flock(users, fcntl.LOCK_UN)


def revive() -> None:
    """For a process that holds the cluster. Cheap while it runs."""
    if not _is_running():
        with home.locked("postgres"):
            start()


def start() -> None:
    """Create and start the cluster unless it runs, and wait while it recovers from a crash."""
    _make_private(_SOCKETS)
    log = CLUSTER / "server.log"
    if not CLUSTER.exists():
        _create()
    if _ping() == _NO_ANSWER and not _is_running():
        # PostgreSQL believes these while any process has the dead one's id, as may happen after a power cut.
        # Its shared memory still keeps it from starting beside processes that the dead one left.
        (CLUSTER / "postmaster.pid").unlink(missing_ok=True)
        (_SOCKETS / f".s.PGSQL.{_PORT}.lock").unlink(missing_ok=True)
        # Statements and constraint details can hold patients' codes, so they stay out of the log.
        quiet = "-c log_min_error_statement=panic -c log_error_verbosity=terse"
        options = f"-h '' -k {_SOCKETS} -p {_PORT} -c jit=off {quiet}"
        _run("pg_ctl", "start", "--pgdata", CLUSTER, "--log", log, "--options", options)
    deadline = time.monotonic() + _SECONDS_TO_RECOVER
    while answer := _ping():
        if (answer == _NO_ANSWER and not _is_running()) or time.monotonic() > deadline:
            raise Refusal(f"PostgreSQL did not start. Check that the disk has room, and see its log, {log}.")
        time.sleep(0.2)


def _ping() -> int:
    """0 once it accepts connections."""
    return _run("pg_isready", "--host", _SOCKETS, "--port", str(_PORT), "--username", ROLE, "-d", "postgres").returncode


def _is_running() -> bool:
    try:
        server = psutil.Process(int((CLUSTER / "postmaster.pid").read_text().partition("\n")[0]))
        return server.status() != psutil.STATUS_ZOMBIE and str(CLUSTER) in server.cmdline()
    except (FileNotFoundError, ValueError, psutil.Error):
        return False


def _create() -> None:
    # Built beside its place and then moved, so that an interrupted first start leaves no half-made cluster.
    workshop = home.HOME / "postgres-new"
    shutil.rmtree(workshop, ignore_errors=True)
    _make_private(workshop)
    created = _run(
        "initdb", workshop, "--username", ROLE, "--auth", "trust", "--encoding", "UTF8", "--locale", "C.UTF-8"
    )
    if created.returncode:
        raise Refusal(f"PostgreSQL could not create its cluster in {home.HOME}: {created.stderr.strip()}")
    workshop.rename(CLUSTER)


def _make_private(folder: Path) -> None:
    """Only the cluster's owner may enter the folder: that is the socket's whole protection."""
    owner = _owner()
    if home.IS_ROOT:
        _let_owner_reach_home()
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
        os.chown(folder, owner.pw_uid, -1)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != owner.pw_uid or found.st_mode & 0o077:
        raise Refusal(f"{folder} must be a folder that only {owner.pw_name} can enter. Remove it and start again.")


def _let_owner_reach_home() -> None:
    if not home.HOME.stat().st_mode & stat.S_IXOTH and Path.home() != home.HOME:
        # Passing through is all that this grants: every folder inside stays private.
        home.HOME.chmod(home.HOME.stat().st_mode | stat.S_IXOTH)
    for folder in (home.HOME, *home.HOME.parents):
        if not folder.stat().st_mode & stat.S_IXOTH and folder.stat().st_uid != _owner().pw_uid:
            raise Refusal(
                f"PostgreSQL cannot run as root, and its account cannot enter {folder}. "
                f"Set LITHOTRACE_HOME to a folder outside it, such as {home.DEFAULT}."
            )


@cache
def _owner() -> pwd.struct_passwd:
    if not home.IS_ROOT:
        return pwd.getpwuid(os.geteuid())
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        raise Refusal("PostgreSQL cannot run as root and needs an account. Run: useradd --system postgres") from None


@cache
def program(name: str) -> Path:
    """From the cluster's own major version, or from the newest where there is no cluster yet."""
    places = [*Path("/usr/lib/postgresql").glob("*/bin"), Path(sys.prefix).parent / ".tools/postgresql/bin"]
    if on_path := shutil.which("pg_ctl"):
        places.append(Path(on_path).resolve().parent)
    versions = {
        _major_version(place / name): place / name for place in dict.fromkeys(places) if (place / name).exists()
    }
    if not versions:
        raise Refusal(f"PostgreSQL's {name} is not installed. Run: sudo apt-get install postgresql")
    if not CLUSTER.exists():
        return versions[max(versions)]
    needed = int((CLUSTER / "PG_VERSION").read_text())
    if needed not in versions:
        raise Refusal(
            f"The database in {CLUSTER} was made by PostgreSQL {needed}, but this machine has {max(versions)}. "
            f"Install PostgreSQL {needed}, or convert the folder with pg_upgrade."
        )
    return versions[needed]


def _major_version(program: Path) -> int:
    return int(re.findall(r"\d+", subprocess.check_output([program, "--version"], text=True))[0])


def _run(name: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    owner = _owner()
    return subprocess.run(
        [program(name), *arguments],
        capture_output=True,
        text=True,
        cwd="/",
        env={"PATH": os.defpath},
        # In a session of its own, Ctrl-C in one terminal does not reach a database that another is using.
        start_new_session=True,
        user=owner.pw_uid if home.IS_ROOT else None,
        group=owner.pw_gid if home.IS_ROOT else None,
        extra_groups=[] if home.IS_ROOT else None,
    )
