"""Whole installations, apart from the tests' own."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from mlcore import weights
from mlcore.composition.settings import BACKBONES
from mlcore.sam.variants import variant


class Installation:
    def __init__(self, home, program=(sys.executable, "-m", "annotate"), **variables):
        self.home, self.program = home, program
        self.environment = os.environ | {"LITHOTRACE_HOME": str(home), **variables}

    def attempt(self, *arguments):
        line = [*self.program, *map(str, arguments)]
        return subprocess.run(line, env=self.environment, capture_output=True, text=True, check=False)

    def run(self, *arguments):
        finished = self.attempt(*arguments, "--json")
        assert finished.returncode == 0, finished.stderr
        return json.loads(finished.stdout)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def installation(stack, tmp_path):
    """Each runs as on a closed network that has the weights, and the test fails if it tries to phone home."""
    for name in (variant().hub_name, *BACKBONES):
        weights.folder(name)
    (attempts := tmp_path / "attempts").touch()
    watched = {"PYTHONPATH": str(Path(__file__).with_name("offline")), "ATTEMPTS_TO_LEAVE": str(attempts)}
    yield lambda **options: Installation(Path(stack.enter_context(tempfile.TemporaryDirectory())), **watched, **options)
    assert attempts.read_text() == ""
