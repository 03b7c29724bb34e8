from io import BytesIO

import pytest
from botocore.exceptions import ConnectTimeoutError

from annotate.imports import uploads


def test_a_file_store_that_times_out_is_an_outage_and_no_refusal_of_the_upload(study, admin, monkeypatch):
    def time_out(*_):
        raise ConnectTimeoutError(endpoint_url="store")

    owner = uploads.declare(study=study, by=admin, files=[{"name": "a.png", "size": 1, "modified": 0}])
    monkeypatch.setattr(uploads, "_store_part", time_out)
    with pytest.raises(ConnectTimeoutError):
        uploads.receive(upload=owner.uploads.get(), body=BytesIO(b"x"))
