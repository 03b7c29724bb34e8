"""What `doctor` looks at. A check gives what it found, or raises."""

import shutil
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection

from annotate.jobs import broker, services
from annotate.jobs.models import Job, Worker
from annotate.runtime import home
from annotate.studies.models import Study
from annotate.withdrawal.models import Withdrawal
from mlcore.composition.settings import BACKBONES
from mlcore.errors import Refusal
from mlcore.sam import variants
from mlcore.weights import folder as weights_folder

LEAST_FREE_GB = 2


def database() -> str:
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting('server_version'), pg_size_pretty(pg_database_size(current_database()))")
        version, size = cursor.fetchone()
    return f"PostgreSQL {version.split()[0]}, {size}, {'private' if settings.PRIVATE_DATABASE else 'external'}"


def storage() -> str:
    name = default_storage.save("doctor", ContentFile(b"written"))
    try:
        with default_storage.open(name) as file:
            if file.read() != b"written":
                raise Refusal("A file came back different from how it was written.")
    finally:
        default_storage.delete(name)
    return "files can be written, read and deleted"


def disk() -> str:
    free = shutil.disk_usage(home.HOME).free / 10**9
    if free < LEAST_FREE_GB:
        raise Refusal(f"Only {free:.1f} GB is free in {home.HOME}.")
    return f"{free:,.0f} GB free in {home.HOME}"


def messages() -> str:
    with broker.app.connection_for_write() as link:
        link.ensure_connection(max_retries=0)
    broker.prepare()
    return f"sent through {'CELERY_BROKER_URL' if settings.CELERY_BROKER_URL else 'the database'}"


def workers() -> str:
    if not Worker.objects.alive().exists():
        return f"none is running; jobs that wait for `up`: {Job.objects.unfinished().count():,}"
    if unserved := services.unserved_queues():
        raise Refusal(f"Nothing serves {' or '.join(unserved)}. Start `python -m workers {unserved[0]}`.")
    return "every queue is served"


def withdrawals() -> str:
    if waiting := Withdrawal.objects.filter(finished=False).count():
        raise Refusal(f"Withdrawn patients' files are still stored ({waiting}). Keep `up` running, and look at Jobs.")
    return "no withdrawn patient's files are waiting to be deleted"


def weights() -> str:
    names = sorted({variants.DEFAULT, *Study.objects.values_list("encoder", flat=True)})
    for name in names:
        variants.variant(name).weights_file()
    for name in BACKBONES:
        weights_folder(name)
    return ", ".join([*names, *BACKBONES])


def device() -> str:
    import torch

    return (
        torch.cuda.get_device_name() if torch.cuda.is_available() else f"no GPU; {torch.get_num_threads()} CPU threads"
    )


def editor() -> str:
    if not (settings.PACKAGE / "static/built/editor.js").exists():
        raise Refusal("It is not built. Start Lithotrace with ./run, which builds it.")
    return "built"


CHECKS = [database, storage, disk, messages, workers, withdrawals, weights, device, editor]


def outcome(check: Callable[[], str]) -> dict[str, Any]:
    try:
        return {"name": check.__name__, "ok": True, "detail": check()}
    except Exception as error:
        return {"name": check.__name__, "ok": False, "detail": str(error).partition("\n")[0] or type(error).__name__}
