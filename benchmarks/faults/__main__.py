"""The process that `drills.apart` starts."""

import json
import sys

import django

from annotate.cli import stop_cleanly_on_signals
from annotate.runtime import database

stop_cleanly_on_signals()
django.setup()

from benchmarks.faults.drills import perform  # noqa: E402

with database.opened():
    print(json.dumps(perform(*json.loads(sys.argv[1]))))
