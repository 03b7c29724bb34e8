"""Jobs for the tests, in a module that a real worker can import."""

import errno
import time

from annotate.jobs.services import JobKind
from mlcore.errors import Refusal


def add_attribute(run):
    """Stalls on its first attempt if asked to, and writes one row."""
    while run.job.arguments.get("stall") and run.job.attempt == 1:
        run.progress(1, 2, "Stalling")
        time.sleep(0.05)
    with run.finishing() as result:
        run.job.study.attributes.create(name=f"attempt {run.job.attempt}", choices=[])
        result["attempt"] = run.job.attempt


def fail(run):
    raise Refusal("Too few labels.") if run.job.arguments["politely"] else KeyError("secret-name.mp4")


def meet_full_disk(run):
    if run.job.attempt <= run.job.arguments["times"]:
        raise OSError(errno.ENOSPC, "No space left on device")


FILL = JobKind("Fill", f"{__name__}.meet_full_disk", "train")
ADD = JobKind("Add", f"{__name__}.add_attribute", "train")
FAIL = JobKind("Fail", f"{__name__}.fail", "train")
