"""The jobs behind these pages. Their results are shared, so any reviewer may follow one, or start it again."""

from typing import Any

from annotate.jobs.models import Job
from annotate.jobs.services import JobKind, enqueue
from annotate.studies.models import Study

_WORK = "annotate.specimens.work"
EXPLAIN = JobKind("Predict a specimen", f"{_WORK}.predicting.explain", Job.Queue.MEDIA, 8, joins_running=True)
CATCH_UP = JobKind("Predict the study's specimens", f"{_WORK}.predicting.catch_up", Job.Queue.MEDIA, -3)
ANALYSE = JobKind("Analyse a recording", f"{_WORK}.analysing.analyse", Job.Queue.MEDIA, -2)
MAP = JobKind("Draw the map of stones", f"{_WORK}.mapping.draw", Job.Queue.TRAIN, -1, joins_running=True)
KINDS = {kind.handler: kind for kind in (EXPLAIN, CATCH_UP, ANALYSE, MAP)}
SECONDS_PER_SLICE = 15.0
"""Long work goes on in another job after this, so that imports and embedding get their turn."""


def latest(kind: JobKind, study: Study, **arguments: Any) -> Job | None:
    return study.jobs.filter(handler=kind.handler, arguments__contains=arguments).order_by("pk").last()


def wanted(kind: JobKind, study: Study, **arguments: Any) -> Job:
    """The job for something that is missing. One that failed stays failed until somebody asks again."""
    job = latest(kind, study, **arguments)
    return job if job and job.state != Job.State.DONE else enqueue(kind, study=study, **arguments)


def again(job: Job) -> Job:
    return enqueue(KINDS[job.handler], study=job.study, by=job.started_by, **job.arguments)


def successor(job: Job) -> Job | None:
    arguments = {name: value for name, value in job.arguments.items() if name != "after"}
    last = latest(KINDS[job.handler], job.study, **arguments)
    return None if last == job else last
