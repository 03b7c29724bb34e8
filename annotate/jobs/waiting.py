"""Waiting for work at the command line."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from annotate.jobs import running
from annotate.jobs.models import Job


@contextmanager
def progress_bar(title: str) -> Iterator[running.Watcher]:
    with tqdm(desc=title, leave=False, mininterval=0.5, disable=None) as bar:

        def show(done: int, total: int, message: str) -> None:
            bar.total = total or None
            bar.set_postfix_str(message, refresh=False)
            bar.update(done - bar.n)

        yield show


def wait_for(job: Job) -> dict[str, Any]:
    """The job's result. It runs here unless a worker gets to it first, so `up` need not be running."""
    with progress_bar(job.title) as show:
        return running.see_through(job, show)
