"""Whole installations, apart from the tests' own."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest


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
def installation(stack):
    return lambda **options: Installation(Path(stack.enter_context(tempfile.TemporaryDirectory())), **options)
