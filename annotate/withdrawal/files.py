"""Finding a withdrawn patient's stored files, and deleting them however often that is interrupted."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from itertools import groupby

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import FileField
from django.db.models.deletion import Collector
from django.db.models.functions import Now

from annotate.accounts.models import User
from annotate.imports.scratch import scratch_folder
from annotate.jobs.models import Job
from annotate.jobs.running import Run
from annotate.jobs.services import JobKind, enqueue
from annotate.runtime import locks
from annotate.sam.models import CachedEmbedding
from annotate.studies.models import Study
from annotate.withdrawal.models import Withdrawal

DELETE = JobKind(
    "Delete a withdrawn patient's files", f"{__name__}.delete", Job.Queue.MEDIA, priority=20, joins_running=True
)
ASK_AGAIN_AFTER = timedelta(minutes=5)


def named_by(rows: Collector) -> set[str]:
    """Every file in a field of the rows that are about to be deleted, whichever app they belong to."""
    loaded = [model._base_manager.filter(pk__in=[row.pk for row in some]) for model, some in rows.data.items()]
    return {
        name
        for some in [*loaded, *rows.fast_deletes]
        for field in some.model._meta.concrete_fields
        if isinstance(field, FileField)
        for name in some.values_list(field.name, flat=True)
        if name
    }


def under(folder: str) -> set[str]:
    """By listing, so that what a crash left unnamed goes too."""
    return {f"{folder}/{name}" for name in _listing(folder)[1]}


def under_each(folder: str, ids: Iterable[int]) -> set[str]:
    """In the folders that are named after these rows."""
    return {name for inner in set(_listing(folder)[0]) & set(map(str, ids)) for name in under(f"{folder}/{inner}")}


def delete_later(study: Study, names: Iterable[str], by: User | None) -> Job:
    # Recordings' files are named by content, so the same names come back if the same file is imported again.
    listed = sorted(name for name in names if not name.startswith(f"{_recordings_folder(study)}/"))
    return enqueue(DELETE, study=study, by=by, withdrawal=study.withdrawals.create(files=listed).pk)


@transaction.atomic
def resume() -> None:
    """Ask again wherever the job failed or was cancelled."""
    overdue = Withdrawal.objects.filter(finished=False, asked_at__lt=Now() - ASK_AGAIN_AFTER)
    for withdrawal in overdue.select_for_update(skip_locked=True).defer("files"):
        withdrawal.save(update_fields=["asked_at"])
        enqueue(DELETE, study=withdrawal.study, withdrawal=withdrawal.pk)


def delete(run: Run) -> None:
    withdrawal = Withdrawal.objects.get(pk=run.job.arguments["withdrawal"])
    # Whose a stray embedding is cannot be told. One that is deleted just before its row is written is made again.
    strays = under("embeddings") - set(CachedEmbedding.objects.values_list("file", flat=True))
    # A model's download keeps its name when it is made again.
    remade = set(withdrawal.study.models.values_list("package", flat=True))
    for done, name in enumerate(names := strays.union(withdrawal.files) - remade):
        run.progress(done, len(names), "Deleting caches, uploads and exports")
        default_storage.delete(name)
    _delete_without_recording(withdrawal.study, lambda done, total: run.progress(done, total, "Deleting recordings"))
    with scratch_folder():  # Taking one clears away what killed imports left on this machine.
        pass
    with run.finishing():
        Withdrawal.objects.filter(pk=withdrawal.pk).update(files=[], finished=True)


def _delete_without_recording(study: Study, progress: Callable[[int, int], None]) -> None:
    """Each file's name begins with its original's hash. Those of an import that was killed go as well."""
    root = _recordings_folder(study)
    known = set(study.recordings.values_list("file_hash", flat=True))
    for done, folder in enumerate(folders := _listing(root)[0]):
        progress(done, len(folders))
        for digest, names in groupby(sorted(_listing(f"{root}/{folder}")[1]), lambda name: name.partition("-")[0]):
            if digest not in known:
                # An import stores a file's pictures before its row, under this lock.
                with locks.meanwhile("file", study.pk, digest):
                    if not study.recordings.filter(file_hash=digest).exists():
                        for name in names:
                            default_storage.delete(f"{root}/{folder}/{name}")


def _recordings_folder(study: Study) -> str:
    return f"recordings/{study.pk}"


def _listing(folder: str) -> tuple[list[str], list[str]]:
    try:
        return default_storage.listdir(folder)
    except FileNotFoundError:
        return [], []
