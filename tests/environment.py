"""Loaded before Django, so that the tests get a data folder and a database of their own."""

import atexit
import os
import shutil
import tempfile

# Not under pytest's own folder, which PostgreSQL's account cannot enter when the tests run as root.
os.environ["LITHOTRACE_HOME"] = tempfile.mkdtemp(prefix="lithotrace-tests-")
atexit.register(shutil.rmtree, os.environ["LITHOTRACE_HOME"], ignore_errors=True)
os.environ.pop("DATABASE_URL", None)
os.environ.pop("CELERY_BROKER_URL", None)
os.environ["DJANGO_SETTINGS_MODULE"] = "annotate.settings"
# Playwright's synchronous API runs an event loop in the tests' thread.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
