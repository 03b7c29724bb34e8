"""Files in an S3 bucket."""

import io
from typing import Any

from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import HTTPClientError
from django.core.files import File
from django.core.files.base import ContentFile
from storages.backends.s3 import S3Storage

BLOCK_BYTES = 4 * 2**20
_LARGEST_SINGLE_UPLOAD = 5 * 10**9


class BucketStorage(S3Storage):
    """The address and the keys come from the usual AWS_* variables."""

    file_overwrite = False
    # By default, a store that cannot be reached would hold each of the web server's threads for five minutes.
    client_config = Config(connect_timeout=3, retries={"mode": "standard", "total_max_attempts": 3})
    # The parts of an upload that is killed stay in the bucket, where no listing shows them to a withdrawal.
    transfer_config = TransferConfig(multipart_threshold=_LARGEST_SINGLE_UPLOAD, multipart_chunksize=16 * 2**20)

    def _open(self, name: str, mode: str = "rb") -> File:
        """django-storages' own file downloads a whole video to give one frame of it."""
        stored = _Ranges(super()._open(name, mode).obj)
        if stored.size <= BLOCK_BYTES:
            return ContentFile(stored.readall(), name)
        file = File(io.BufferedReader(stored, BLOCK_BYTES), name)
        file.size = stored.size
        return file

    def delete(self, name: str) -> None:
        """For good: a bucket with versioning answers a plain deletion by hiding the file."""
        if self.bucket.Object(name).delete().get("DeleteMarker"):
            # The marker goes last, so that what an interruption leaves stays hidden.
            for version in sorted(self.bucket.object_versions.filter(Prefix=name), key=lambda each: each.is_latest):
                if version.key == name:
                    version.delete()


class _Ranges(io.RawIOBase):
    """Each read is one request, so a slow reader holds no connection that the store could time out."""

    def __init__(self, stored: Any) -> None:
        self._stored, self.size, self._position = stored, stored.content_length, 0
        self._tag = stored.e_tag

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._fetch(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._fetch(self.size)

    def _fetch(self, most: int) -> bytes:
        if (end := min(self._position + most, self.size)) <= self._position:
            return b""
        try:
            data = self._stored.get(Range=f"bytes={self._position}-{end - 1}", IfMatch=self._tag)["Body"].read()
        except OSError as error:
            # A timeout is an OSError, which a decoder would report as damage to the file.
            raise HTTPClientError(error=error) from error
        self._position += len(data)
        return data
