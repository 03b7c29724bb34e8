"""The long form of the fuzzers in tests/fuzz, each in a process and a data folder of its own."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from mlcore.errors import Refusal

_CHECKOUT = Path(__file__).parents[1]


def parsers(*, full: bool) -> dict[str, Any]:
    """Damaged files. The result has the number of `cases`, the distinct `faults` and `slowest_s`."""
    return run_fuzzer("parsers", 5000 if full else 500)


def api(*, full: bool) -> dict[str, Any]:
    """Strange requests. The result has the same, and a count of the answers' `statuses`."""
    return run_fuzzer("api", 50 if full else 4)


def run_fuzzer(name: str, cases: int) -> dict[str, Any]:
    if not (_CHECKOUT / "tests/fuzz").is_dir():
        raise Refusal("This needs the tests. Run it in a checkout, with `./run bench`.")
    command = [sys.executable, "-m", f"tests.fuzz.{name}", str(cases)]
    return json.loads(subprocess.run(command, cwd=_CHECKOUT, stdout=subprocess.PIPE, check=True).stdout)
