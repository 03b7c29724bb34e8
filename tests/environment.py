"""Loaded before Django, so that the tests get a data folder and a database of their own."""

import atexit
import os
import shutil
import tempfile

from benchmarks.scratch import scratch_environment

# Not under pytest's own folder, which PostgreSQL's account cannot enter when the tests run as root.
environment = scratch_environment(tempfile.mkdtemp(prefix="lithotrace-tests-"))
atexit.register(shutil.rmtree, environment["LITHOTRACE_HOME"], ignore_errors=True)
os.environ.clear()
os.environ.update(environment, DJANGO_SETTINGS_MODULE="annotate.settings")
