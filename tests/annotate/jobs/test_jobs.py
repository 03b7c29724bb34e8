import time
from dataclasses import replace
from datetime import timedelta

import psutil
import pytest
from django.utils import timezone

from annotate.jobs import running, services
from annotate.jobs.models import Job
from mlcore.errors import Refusal
from tests import factories
from tests.annotate.jobs.handlers import ADD, FAIL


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


def test_a_killed_workers_job_runs_again_and_leaves_one_result(server):
    study = factories.study()
    job = services.enqueue(ADD, study=study, stall=True)
    until(job, lambda job: job.message == "Stalling")
    (worker,) = [child for child in psutil.Process(server.process.pid).children() if child.cmdline()[-1] == "train"]
    worker.kill()
    worker.wait(30)
    fall_silent(job)
    until(job, lambda job: job.is_finished)
    assert (job.state, job.result) == (Job.State.DONE, {"attempt": 2})
    assert study.attributes.count() == 1
