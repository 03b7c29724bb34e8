import signal
import time
from dataclasses import replace
from datetime import timedelta

import psutil
import psycopg
import pytest
from django.db import connection
from django.utils import timezone

from annotate.jobs import running, services
from annotate.jobs.models import Job
from mlcore.errors import Refusal
from tests import factories
from tests.annotate.jobs.handlers import ADD, FAIL, FILL


def fall_silent(job):
    Job.objects.filter(pk=job.pk).update(heartbeat_at=timezone.now() - timedelta(minutes=5))


def until(job, reached):
    deadline = time.monotonic() + 90
    while not reached(job):
        assert time.monotonic() < deadline, (job.state, job.message)
        time.sleep(0.05)
        job.refresh_from_db()


def test_asking_twice_gives_one_job(study):
    first = services.enqueue(ADD, study=study, size=1)
    assert services.enqueue(ADD, study=study, size=1) == first
    assert services.enqueue(ADD, study=study, size=2) != first


def test_a_twin_waits_for_the_running_job_unless_it_joins_it(study):
    first = services.enqueue(ADD, study=study)
    running.claim(Job.objects.all())
    assert services.enqueue(replace(ADD, joins_running=True), study=study) == first
    assert services.enqueue(ADD, study=study) != first
    assert running.claim(Job.objects.all()) is None


def test_a_worker_that_lost_its_job_writes_nothing(study, run_jobs):
    job = services.enqueue(ADD, study=study)
    slow_worker = running.Run(running.claim(Job.objects.all()))
    services.requeue_abandoned()
    assert Job.objects.get().state == Job.State.RUNNING
    fall_silent(job)
    services.requeue_abandoned()
    run_jobs()
    slow_worker.perform()
    assert [each.name for each in study.attributes.all()] == ["attempt 2"]
    assert Job.objects.get().result == {"attempt": 2}


def test_a_requeued_job_goes_before_its_twin(study):
    first = services.enqueue(ADD, study=study)
    running.claim(Job.objects.all())
    twin = services.enqueue(ADD, study=study)
    Job.objects.filter(pk=first.pk).update(session=0)
    services.requeue_abandoned()
    assert running.claim(Job.objects.filter(pk=twin.pk)) is None
    assert running.see_through(twin, lambda *_: None) == {"attempt": 1}
    assert Job.objects.get(pk=first.pk).result == {"attempt": 2}


def test_a_restored_copy_leaves_the_originals_worker_alone(study):
    """The copy's running jobs name sessions that are alive, in another database of the same server."""
    job = services.enqueue(ADD, study=study)
    running.claim(Job.objects.all())
    with psycopg.connect(connection.connection.info.dsn, dbname="template1") as original:
        Job.objects.update(session=original.info.backend_pid, heartbeat_at=timezone.now())
        services.requeue_abandoned()
        assert Job.objects.get(pk=job.pk).state == Job.State.QUEUED
        assert original.execute("SELECT 1").fetchone() == (1,)


def test_an_outage_postpones_a_job_and_does_not_count_against_it(study, admin, run_jobs):
    job = services.enqueue(FILL, study=study, times=services.MOST_ATTEMPTS)
    with pytest.raises(Refusal, match="disk is full"):
        running.see_through(job, lambda *_: None)
    run_jobs()
    job.refresh_from_db()
    assert (job.state, job.attempt, "disk is full" in job.message) == (Job.State.QUEUED, 2, True)
    for _ in range(3):
        run_jobs()
        assert services.enqueue(FILL, study=study, by=admin, times=services.MOST_ATTEMPTS) == job
    assert running.claim(Job.objects.all()).attempt == services.MOST_ATTEMPTS + 1
    fall_silent(job)
    services.requeue_abandoned()
    run_jobs()
    assert Job.objects.get().state == Job.State.DONE


def test_an_outage_that_never_ends_fails_the_job(study, run_jobs):
    services.enqueue(FILL, study=study, times=1)
    Job.objects.update(excused=services.MOST_EXCUSES)
    run_jobs(may_fail=True)
    assert Job.objects.values_list("state", "message").get() == (Job.State.FAILED, "The server's disk is full.")


def test_a_cancelled_job_writes_nothing(study):
    job = services.enqueue(ADD, study=study)
    run = running.Run(running.claim(Job.objects.all()))
    services.cancel(job)
    run.perform()
    assert (Job.objects.get().state, study.attributes.count()) == (Job.State.CANCELLED, 0)


def test_a_job_that_keeps_killing_its_worker_fails(study):
    job = services.enqueue(ADD, study=study)
    while running.claim(Job.objects.all()):
        fall_silent(job)
        services.requeue_abandoned()
    job.refresh_from_db()
    assert (job.state, job.attempt) == (Job.State.FAILED, services.MOST_ATTEMPTS)


@pytest.mark.parametrize(
    ("politely", "message"), [(True, r"^Too few labels\.$"), (False, r"unexpectedly \(KeyError\)")]
)
def test_a_failure_reaches_whoever_waits(study, politely, message):
    with pytest.raises(Refusal, match=message):
        running.see_through(services.enqueue(FAIL, study=study, politely=politely), lambda *_: None)


def test_a_job_is_seen_by_admins_and_its_starter_alone(client, study, tracer, reviewer, admin):
    job = services.enqueue(ADD, study=study, by=tracer)
    for user, status in [(tracer, 200), (admin, 200), (reviewer, 403), (factories.member(factories.study()), 404)]:
        client.force_login(user)
        assert client.get(f"/api/jobs/{job.pk}/").status_code == status


@pytest.mark.parametrize(("stop", "excused"), [(signal.SIGKILL, 0), (signal.SIGTERM, 1)])
def test_a_stopped_workers_job_runs_again_and_leaves_one_result(server, stop, excused):
    study = factories.study()
    job = services.enqueue(ADD, study=study, stall=True)
    until(job, lambda job: job.message == "Stalling")
    (worker,) = [child for child in psutil.Process(server.process.pid).children() if child.cmdline()[-1] == "train"]
    worker.send_signal(stop)
    until(job, lambda job: job.is_finished)
    assert (job.state, job.result, job.excused) == (Job.State.DONE, {"attempt": 2}, excused)
    assert study.attributes.count() == 1
