import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from annotate.jobs import running
from annotate.jobs.models import Job
from annotate.runtime import database
from annotate.studies.models import Role
from benchmarks.server import chromium, serving
from tests import factories

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Real images and other people's sample files, which live beside the checkout and never in it."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the folder of outside samples (../shared) is absent")
    return folder


@pytest.fixture(scope="session")
def django_db_setup(django_db_blocker):
    """The product's own private cluster, in the tests' data folder."""
    opened = database.opened()
    with django_db_blocker.unblock():
        opened.__enter__()
    yield
    with django_db_blocker.unblock():
        opened.__exit__(None, None, None)


@pytest.fixture
def study(db):
    return factories.study()


@pytest.fixture
def tracer(study):
    return factories.member(study, Role.TRACER)


@pytest.fixture
def reviewer(study):
    return factories.member(study, Role.REVIEWER)


@pytest.fixture
def admin(study):
    return factories.member(study, Role.ADMIN)


@pytest.fixture
def run_jobs():
    """Runs every waiting job here, through the code that workers use, and fails if one fails."""

    def run(*, may_fail=False, **only):
        jobs = Job.objects.filter(**only)
        failed_before = list(jobs.filter(state=Job.State.FAILED).values_list("pk", flat=True))
        running.work_through(jobs)
        failed = jobs.filter(state=Job.State.FAILED).exclude(pk__in=failed_before)
        assert may_fail or not failed, [(job.title, job.message) for job in failed]

    return run


@pytest.fixture
def committed(django_db_setup, django_db_blocker):
    """Database access that other processes see. Nothing is cleaned up, so these tests run last, each in a new study."""
    with django_db_blocker.unblock():
        yield


@pytest.fixture
def command(committed):
    """Runs `lithotrace` as a user does, and gives the finished process."""

    def run(*arguments):
        line = [sys.executable, "-m", "annotate", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True, check=False)

    return run


@pytest.fixture(scope="session")
def _server(django_db_setup):
    with serving() as server:
        yield server


@pytest.fixture
def server(_server, committed):
    """The real web server and Celery workers."""
    return _server


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_page(server, browser):
    """Opens a signed-in tab. A script error or a breach of the content security policy fails the test."""
    pages, faults = [], []

    def open_as(user, **options):
        page = server.page(browser, user, **options)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        pages.append(page)
        return page

    yield open_as
    for page in pages:
        page.context.close()
    assert not faults
