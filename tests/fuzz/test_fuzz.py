"""The quick, seeded part of what `./run bench faults` does at length."""

import pytest

from benchmarks import fuzzing
from tests.fuzz import api, parsers


def test_a_parser_reads_or_refuses():
    assert fuzzing.run_fuzzer("parsers", 12)["faults"] == []


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: bytearray(3 * 2**30), lambda: sum(range(10**9))])
def test_a_crash_a_glutton_and_a_hang_are_all_noticed(fault, monkeypatch):
    def read(folder):
        return (folder / "text").read_bytes() == b"sound" or fault()

    monkeypatch.setattr(parsers, "MOST_PROCESSOR_SECONDS", 0.1)
    assert parsers.fuzz(2, {"planted": (lambda folder: (folder / "text").write_text("sound"), read)})["faults"]


def test_no_request_gets_a_server_error(db, tmp_path):
    report = api.fuzz(2, tmp_path, share=0.12)
    assert report["faults"] == []
    assert report["statuses"][200] > report["cases"] / 10
