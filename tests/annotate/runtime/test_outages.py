import errno
import os
import shutil
from types import SimpleNamespace

import psycopg
import pytest
from botocore.exceptions import ClientError, EndpointConnectionError, IncompleteReadError, NoCredentialsError
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import OperationalError, connection, transaction

from annotate.cases.files import new_files
from annotate.runtime import outages, storage
from mlcore.errors import Refusal
from tests import factories


def after(first, second):
    second.__context__ = first
    return second


def answered(status, code=""):
    return ClientError({"ResponseMetadata": {"HTTPStatusCode": status}, "Error": {"Code": code}}, "PutObject")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.EDQUOT, ""), outages.DISK_FULL),
        (after(psycopg.errors.DiskFull(), OperationalError()), outages.DISK_FULL),
        (after(psycopg.OperationalError(), KeyError()), outages.DATABASE_AWAY),
        (psycopg.errors.AdminShutdown(), outages.DATABASE_AWAY),
        (EndpointConnectionError(endpoint_url=""), outages.STORE_AWAY),
        (answered(503), outages.STORE_AWAY),
        (answered(403, "ExpiredToken"), outages.STORE_AWAY),
        (answered(404, "NoSuchBucket"), outages.STORE_AWAY),
        (NoCredentialsError(), outages.STORE_AWAY),
        (IncompleteReadError(actual_bytes=1, expected_bytes=2), outages.STORE_AWAY),
        (OSError(errno.EROFS, ""), outages.STORE_AWAY),
        (after(answered(404, "404"), FileNotFoundError()), ""),
        (psycopg.errors.ProgramLimitExceeded(), ""),
        (FileNotFoundError(errno.ENOENT, ""), ""),
        (after(OSError(errno.ENOSPC, ""), Refusal("Choose another folder.")), ""),
    ],
)
def test_outages_are_told_from_faults(error, cause):
    assert outages.cause(error) == cause


@pytest.mark.parametrize("address", ["/", "/api/studies/"])
@pytest.mark.parametrize("failing", ["SELECT", 'UPDATE "django_session"'])
def test_a_request_during_an_outage_is_told_why(client, admin, address, failing):
    def away(execute, sql, *arguments):
        if sql.startswith(failing):
            raise OperationalError from psycopg.OperationalError()
        return execute(sql, *arguments)

    client.force_login(admin)
    client.raise_request_exception = False
    with connection.execute_wrapper(away):
        response = client.get(address)
    assert (response.status_code, outages.DATABASE_AWAY in response.text) == (503, True)


def test_files_leave_room_for_the_database(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=storage.RESERVED_BYTES + 3))
    store = storage.DurableStorage(tmp_path)
    store.save("fits", ContentFile(b"123"))
    with pytest.raises(OSError, match="disk is full"):
        store.save("does not", ContentFile(b"1234"))
    assert store.listdir("")[1] == ["fits"]


def test_a_file_and_its_new_folders_are_flushed_or_it_is_not_kept(tmp_path, monkeypatch):
    store, flushed = storage.DurableStorage(tmp_path), []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino))
    store.save("new/file", ContentFile(b"1"))
    assert flushed == [path.stat().st_ino for path in (tmp_path / "new/file", tmp_path / "new", tmp_path)]

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        store.save("new/other", ContentFile(b"1"))
    assert store.listdir("new")[1] == ["file"]


@pytest.mark.parametrize(("error", "is_spare_kept"), [(KeyboardInterrupt, False), (psycopg.OperationalError, True)])
def test_an_interruption_after_the_commit_deletes_no_file_that_a_row_names(committed, error, is_spare_kept):
    frame = factories.frame(factories.study())
    with pytest.raises(error), new_files(frame.recording) as files:
        frame.picture, spare = files.put("a.png", frame.picture.file), files.put("b.png", ContentFile(b"1"))
        with transaction.atomic():
            frame.save()
        raise error
    assert (default_storage.exists(frame.picture.name), default_storage.exists(spare)) == (True, is_spare_kept)
