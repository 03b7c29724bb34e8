"""A full disk. The data folder is a small file system in memory, which only this drill's processes can see."""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import psutil
from django.db import Error, connection

from annotate.jobs.models import Job
from annotate.runtime import home, outages
from annotate.runtime.storage import RESERVED_BYTES
from benchmarks.faults.people import Ledger, Team, data_set
from benchmarks.faults.site import database, is_gone, settle, started, until
from mlcore.errors import Refusal

SIZE = RESERVED_BYTES + 300 * 2**20
_FILLER = home.HOME / "filler"


def on_small_disk(folder: str) -> list[str]:
    """What to put before a command, so that it sees an empty, small disk at the folder."""
    rights = [] if home.IS_ROOT else ["--map-current-user", "--keep-caps"]
    mount = f'mount -t tmpfs -o size={SIZE},mode=0711 drill "$0" && exec "$@"'
    prefix = ["unshare", "--mount", *rights, "sh", "-c", mount, folder]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        raise Refusal("This machine does not let a process mount a file system of its own.")
    return prefix


def drill(ledger: Ledger) -> dict[str, Any]:
    if not os.path.ismount(home.HOME) or shutil.disk_usage(home.HOME).total > SIZE + 2**20:
        raise Refusal("The data folder is not the drill's own small disk, so it is left alone.")
    with started() as site, ThreadPoolExecutor(1) as pool:
        team = Team(site.server, ledger, trained_stills=2)
        admin, tracer, files = team.admin, team.tracers[0], data_set()
        batch = admin.upload(team.importing, files)

        _fill(leaving=RESERVED_BYTES // 2)
        tracer.save(5)
        refused = admin.send(admin.declare(team.importing, {"a.png": b"1"})["uploads"][0]["url"], b"1")
        ledger.expect("disk is full" in str(refused.body), f"An upload to a full disk got: {refused.body}")
        stopped, waiting = admin.start(batch, files), admin.retrain(team.training)
        ledger.stopped.add(stopped)
        for job in (stopped, waiting):
            until(f"job {job} to name the cause", Job.objects.filter(pk=job, message__contains="disk is full").exists)

        server = database()
        saving = pool.submit(tracer.save)

        def is_refused() -> bool:
            nonlocal saving
            _fill(leaving=0)
            if saving.done():
                saving.result()
                saving = pool.submit(tracer.save)
            return tracer.exchanges[-1].status >= 500 and not saving.done()

        until("a save to be refused", is_refused, 0.02)
        until("the database to stop", lambda: _log_is_used_up(server))
        time.sleep(2)
        told = {str(each.body) for each in tracer.exchanges if each.status >= 500}
        ledger.expect(all(outages.DISK_FULL in each for each in told), f"On a full disk, tracers were told: {told}")

        _FILLER.unlink()
        freed = time.time()
        saving.result()
        tracer.save()
        admin.start(batch, files)
        settle()
    back = min(each.ended_at for each in tracer.exchanges if each.status == 201 and each.ended_at > freed)
    return {"s from making room until a save succeeded": back - freed}


def _fill(leaving: int) -> None:
    while (excess := shutil.disk_usage(home.HOME).free - leaving) > 0:
        # If the database takes any of that room meanwhile, the call fails whole.
        with _FILLER.open("ab") as filler, suppress(OSError):
            os.posix_fallocate(filler.fileno(), filler.tell(), min(excess, 2**24))


def _log_is_used_up(server: psutil.Process) -> bool:
    """As hours of work would: PostgreSQL stops when it has no room for a new file of its write-ahead log."""
    _fill(leaving=0)
    with suppress(Error), connection.cursor() as cursor:
        cursor.execute("SELECT pg_logical_emit_message(true, 'drill', ''), pg_switch_wal()")
    connection.close()
    return is_gone(server)
