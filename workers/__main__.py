import argparse
import os

import django

import annotate  # noqa: F401  (names the settings)

django.setup()

from annotate.jobs.models import Job  # noqa: E402
from workers.app import check_settings, serve  # noqa: E402

parser = argparse.ArgumentParser(prog="python -m workers", description="Run one Celery worker.")
parser.add_argument("queue", choices=Job.Queue.values)
queue = parser.parse_args().queue
if queue != Job.Queue.INTERACTIVE:
    # Tracers' clicks come before intake and training.
    os.nice(15)
check_settings()
serve(queue)
