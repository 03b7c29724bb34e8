"""Exporting a study: into a folder, or as a job that leaves an archive to download."""

import hashlib
import tempfile
import zipfile
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.files import delete_on_commit
from annotate.cases.models import Frame, Recording
from annotate.exports.contents import Contents, Progress
from annotate.exports.models import Export
from annotate.jobs import services as jobs
from annotate.jobs.models import Job
from annotate.jobs.running import Run
from annotate.labs.blinding import disclose
from annotate.labs.models import Disclosure, LabResult
from annotate.studies.models import Study
from mlcore.errors import Refusal

EXPORT = jobs.JobKind("Export", f"{__name__}.run_export", Job.Queue.MEDIA, priority=5)
KEPT_FOR = timedelta(days=7)
_OUTDATED = "Some of its frames have since been blanked again, reopened or withdrawn. Export again."


def export_to_folder(
    *, study: Study, format: str, source_names: bool, target: Path, progress: Progress
) -> dict[str, Any]:
    """Fill a new or empty folder. Nothing appears in it until everything has been written."""
    try:
        if (exists := target.exists()) and (not target.is_dir() or any(target.iterdir())):
            raise Refusal(f"{target} is not an empty folder. Name a new or empty one; nothing is overwritten.")
        # On the target's own file system, so that moving it into place copies nothing.
        near = target if exists else next(folder for folder in target.absolute().parents if folder.exists())
        with tempfile.TemporaryDirectory(prefix=".unfinished-export-", dir=near) as scratch:
            folder = Path(scratch) / "export"
            folder.mkdir()
            summary = Contents(study, format, source_names=source_names).write(folder, progress)
            if exists:
                for entry in list(folder.iterdir()):
                    entry.rename(target / entry.name)
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                folder.rename(target)
    except OSError as error:
        raise Refusal(f"The export to {target} failed, and nothing was written: {error.strerror}.") from error
    audit.record(_action("exported", source_names), study, by=None, study_id=study.pk)
    return {"folder": str(target), **summary}


@transaction.atomic
def start_export(*, study: Study, format: str, source_names: bool, user: User) -> Export:
    job = jobs.enqueue(EXPORT, study=study, by=user, format=format, source_names=source_names)
    export, _ = Export.objects.get_or_create(job=job, study=study, format=format, source_names=source_names)
    audit.record(_action("exported", source_names), export, by=user, study_id=study.pk)
    return export


def run_export(run: Run) -> None:
    contents = Contents(run.job.study, run.job.arguments["format"], source_names=run.job.arguments["source_names"])
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as packed:
        summary = contents.write(Path(scratch), run.progress)
        _pack(Path(scratch), packed, run.progress)
        size = packed.tell()
        name = default_storage.save(f"{folder(run.job.study_id)}/{uuid4().hex}.zip", File(packed))
    try:
        with run.finishing() as result:
            result.update(summary)
            frames, digest = list(contents.frames), contents.digest.hexdigest()[:32]
            if not _is_current(run.job.study_id, frames, digest):
                raise Refusal(_OUTDATED)
            Export.objects.filter(job=run.job).update(archive=name, size=size, frames=frames, digest=digest)
    except BaseException:
        # Ctrl-C or a lost connection may come after the commit.
        if not Export.objects.filter(archive=name).exists():
            default_storage.delete(name)
        raise


def open_archive(*, export: Export, user: User) -> IO[bytes]:
    if not export.archive:
        raise Refusal("This export is not ready.")
    if not _is_current(export.study_id, export.frames, export.digest):
        remove(Export.objects.filter(pk=export.pk))
        raise Refusal(_OUTDATED)
    # The archive holds lab results, so this person's later visual calls on them are not blind.
    results = LabResult.objects.filter(specimen__procedure__patient__study=export.study_id)
    held = results.filter(entered_at__lte=export.job.finished_at).values_list("specimen", flat=True)
    disclose(held, user, Disclosure.Reason.EXPORT)
    audit.record(_action("downloaded", export.source_names), export, by=user, study_id=export.study_id)
    return export.archive.open("rb")


def folder(study_id: int) -> str:
    return f"exports/{study_id}"


@transaction.atomic
def remove(exports: QuerySet[Export]) -> None:
    for export in exports.select_related("job").defer("frames"):
        jobs.cancel(export.job)
        # The job may have finished a moment ago.
        export.refresh_from_db(fields=["archive"])
        delete_on_commit([export.archive.name])
        export.delete()


def after_blanking_changed(recordings: list[Recording], **_: Any) -> None:
    frames = Frame.objects.filter(recording__in=recordings).values("pk")
    exports = Export.objects.filter(study__in={recording.study_id for recording in recordings}, frames__overlap=frames)
    transaction.on_commit(lambda: remove(exports))


def remove_expired() -> None:
    remove(Export.objects.filter(created_at__lt=timezone.now() - KEPT_FOR))


def _pack(folder: Path, target: IO[bytes], progress: Progress) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for done, path in enumerate(files):
            progress(done, len(files), "Packing")
            is_picture = path.parent.name == "images"
            archive.write(path, path.relative_to(folder), zipfile.ZIP_STORED if is_picture else None)
            path.unlink()


def _is_current(study_id: int, frames: Iterable[int], digest: str) -> bool:
    wanted, found = set(frames), hashlib.sha256()
    approved = Frame.objects.released().filter(study=study_id, status="approved").values_list("pk", "pixel_hash")
    for pk, pixels in approved.order_by("pk").iterator():
        found.update(pixels.encode() if pk in wanted else b"")
    return found.hexdigest()[:32] == digest


def _action(verb: str, source_names: bool) -> str:
    return f"{verb} with source names" if source_names else verb
