"""Files that arrive over HTTP. They are kept in storage, in parts, since workers may share no folder with the web."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, Protocol
from uuid import uuid4

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.http import UnreadablePostError
from django.utils import timezone

from annotate.accounts.models import User
from annotate.cases.models import Batch
from annotate.imports.models import Import, Upload
from annotate.runtime import outages
from annotate.studies.models import Study
from mlcore.datasets.gathering import check_depth, clean_name, is_clutter
from mlcore.errors import Refusal
from mlcore.media.limits import FILE_BYTES

PART_BYTES = 16 * 2**20
_READ_BYTES = 2**16
KEPT_UNFINISHED = timedelta(days=14)


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...


@transaction.atomic
def declare(*, study: Study, by: User, files: Sequence[Mapping[str, Any]], **choices: Any) -> Import:
    """Open a batch for the files that will be sent, each with its `name`, `size` and `modified`."""
    uploads = {}
    for file in files:
        try:
            name = clean_name(file["name"])
        except Refusal as refusal:
            raise Refusal(f"{file['name'][:200]}: {refusal}") from refusal
        if file["size"] > FILE_BYTES:
            raise Refusal(f"{name} is larger than {FILE_BYTES // 10**9} GB. Split it.")
        if name in uploads:
            raise Refusal(f"Two files are named {name}. Put them in folders of their own.")
        check_depth(name)
        if not is_clutter(name):
            uploads[name] = Upload(name=name, size=file["size"], modified=file["modified"])
    if not uploads:
        raise Refusal("There are no files to import.")
    folders = {name[:end] for name in uploads for end, letter in enumerate(name) if letter == "/"}
    if clash := folders & uploads.keys():
        raise Refusal(f"{min(clash)} is the name of both a file and a folder.")
    chosen = sorted({name.partition("/")[0] for name in uploads})
    title = chosen[0] + (f" and {len(chosen) - 1:,} more" if chosen[1:] else "")
    owner = Import.objects.create(batch=Batch.objects.create(study=study, created_by=by), title=title, **choices)
    for upload in uploads.values():
        upload.owner = owner
    Upload.objects.bulk_create(uploads.values(), batch_size=5000)
    return owner


def receive(*, upload: Upload, body: Stream) -> bool:
    """Append the body, keeping each part as it arrives. False if the sender must ask for the offset again."""
    while True:
        try:
            part, size = _store_part(upload, body)
        except UnreadablePostError:  # the sender has gone, and will ask where to go on from
            return False
        except OSError as error:
            outages.refuse_unless_store_away(error, "The server cannot store the upload")
        if not size:
            return True
        unchanged = Upload.objects.filter(pk=upload.pk, received=upload.received)
        upload.received, upload.parts = upload.received + size, [*upload.parts, part]
        if not unchanged.update(received=upload.received, parts=upload.parts):
            default_storage.delete(part)
            return False


def _store_part(upload: Upload, body: Stream) -> tuple[str, int]:
    """By way of a file, so that many uploads at once do not swell the web process."""
    with SpooledTemporaryFile(_READ_BYTES) as part:
        while (room := PART_BYTES - part.tell()) and (data := body.read(min(room, _READ_BYTES))):
            part.write(data)
        size = part.tell()
        if upload.received + size > upload.size:
            raise Refusal("More was sent than the file's declared size.")
        return default_storage.save(f"{_folder(upload.owner_id)}/{uuid4().hex}", File(part)) if size else "", size


def fetch_files(owner: Import, folder: Path) -> Iterator[int]:
    """Put the whole files together under a local folder, yielding the bytes copied so far."""
    copied = 0
    for upload in owner.uploads.iterator():
        if upload.received == upload.size:
            (folder / upload.name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / upload.name).open("wb") as whole:
                for name in upload.parts:
                    with default_storage.open(name) as part:
                        shutil.copyfileobj(part, whole, 2**20)
                    yield copied + whole.tell()
            copied += upload.size


def delete_parts(import_id: int) -> None:
    """By folder, so that parts that a crash left unlisted go too."""
    with suppress(FileNotFoundError):
        for name in default_storage.listdir(_folder(import_id))[1]:
            default_storage.delete(f"{_folder(import_id)}/{name}")
        default_storage.delete(_folder(import_id))


@transaction.atomic
def discard(owner: Import) -> None:
    """Give up an upload. Recordings that it has already brought in stay."""
    owner = Import.objects.select_for_update().get(pk=owner.pk)
    if owner.state not in ("uploading", "stopped"):
        raise Refusal("Only an upload that is unfinished or has stopped can be discarded. Cancel it first.")
    import_id = owner.pk
    if owner.batch.recordings.exists():
        give_up(owner)
    else:
        owner.batch.delete()
    transaction.on_commit(lambda: delete_parts(import_id))


def give_up(owner: Import) -> None:
    """A private import's row stays with its recordings, since it is how their folders keep their codes."""
    if owner.patient_folders == Import.Folders.PRIVATE and owner.batch.recordings.exists():
        owner.uploads.all().delete()
        # With a fingerprint it is an import that was cut short, and no longer an upload to go on with.
        Import.objects.filter(pk=owner.pk).update(job=None, fingerprint=uuid4().hex)
    else:
        owner.delete()


def discard_abandoned() -> None:
    unfinished = Import.objects.filter(summary__isnull=True, fingerprint="")
    for owner in unfinished.filter(batch__created_at__lt=timezone.now() - KEPT_UNFINISHED):
        with suppress(Refusal):
            discard(owner)


def _folder(import_id: int) -> str:
    return f"uploads/{import_id}"
