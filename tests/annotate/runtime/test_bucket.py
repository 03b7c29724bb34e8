"""The requests that S3 storage makes, answered by botocore's stubber."""

import io

import pytest
from botocore.exceptions import HTTPClientError, ReadTimeoutError
from botocore.stub import Stubber
from django.core.files.base import ContentFile

from annotate.runtime.bucket import BLOCK_BYTES, BucketStorage

VIDEO = {"Bucket": "stones", "Key": "a.mp4"}


@pytest.fixture(scope="module")
def store():
    return BucketStorage(bucket_name="stones", endpoint_url="http://127.0.0.1:1", access_key="a", secret_key="b")


@pytest.fixture
def s3(store):
    with Stubber(store.connection.meta.client) as stubber:
        yield stubber
        stubber.assert_no_pending_responses()


class Silent:
    def read(self):
        raise ReadTimeoutError(endpoint_url="")


def test_the_middle_of_a_large_file_is_read_without_the_rest(store, s3):
    s3.add_response("head_object", {"ContentLength": 10**10, "ETag": "1"}, VIDEO)
    for start, body in ((10**9, io.BytesIO(b"middle".ljust(BLOCK_BYTES))), (0, Silent())):
        wanted = {"Range": f"bytes={start}-{start + BLOCK_BYTES - 1}", "IfMatch": "1"}
        s3.add_response("get_object", {"Body": body}, VIDEO | wanted)
    with store.open("a.mp4") as file:
        file.seek(10**9)
        assert (file.read(3), file.read(3), file.size) == (b"mid", b"dle", 10**10)
        file.seek(0)
        with pytest.raises(HTTPClientError) as timeout:
            file.read(1)
    assert not isinstance(timeout.value, OSError)


def test_an_empty_file_is_asked_for_no_range(store, s3):
    s3.add_response("head_object", {"ContentLength": 0, "ETag": "1"}, VIDEO)
    assert store.open("a.mp4").read() == b""


def test_a_video_is_stored_whole_or_not_at_all(store, s3):
    s3.add_client_error("head_object", "404", http_status_code=404)
    s3.add_response("put_object", {})
    assert store.save("a.mp4", ContentFile(bytes(20 * 2**20))) == "a.mp4"


def test_a_bucket_with_versioning_keeps_nothing_of_a_deleted_file(store, s3):
    s3.add_response("delete_object", {"DeleteMarker": True}, VIDEO)
    versions = [{"Key": key, "VersionId": "kept", "IsLatest": key != "a.mp4"} for key in ("a.mp4", "a.mp4.other")]
    markers = [{"Key": "a.mp4", "VersionId": "marker", "IsLatest": True}]
    s3.add_response("list_object_versions", {"Versions": versions, "DeleteMarkers": markers})
    for version in ("kept", "marker"):
        s3.add_response("delete_object", {}, VIDEO | {"VersionId": version})
    store.delete("a.mp4")
