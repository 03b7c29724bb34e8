"""The Celery app, as far as a sender needs it. `workers` adds the task."""

import logging

from celery import Celery
from django.conf import settings
from sqlalchemy import URL

from annotate.jobs.models import Job

WAKE_UP = "lithotrace.work"
_REDIS_PATIENCE = {"socket_connect_timeout": 2, "socket_timeout": 5}
logger = logging.getLogger(__name__)


def _database_as_broker() -> str:
    """Django's own connection settings, as a URL for kombu's SQL transport."""
    database = settings.DATABASES["default"]
    query = {"host": database["HOST"], "port": database["PORT"], **database.get("OPTIONS", {})}
    url = URL.create(
        "postgresql+psycopg",
        username=database["USER"] or None,
        password=database["PASSWORD"] or None,
        database=database["NAME"],
        query={name: str(value) for name, value in query.items() if value},
    )
    return f"sqla+{url.render_as_string(hide_password=False)}"


app = Celery("lithotrace", fixups=[], set_as_current=False)
app.conf.update(
    broker_url=settings.CELERY_BROKER_URL or _database_as_broker(),
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    # A request must not wait for a broker that is away. Workers go on trying to connect regardless.
    broker_transport_options={"max_retries": 0, **(_REDIS_PATIENCE if settings.CELERY_BROKER_URL else {})},
    task_ignore_result=True,
    task_publish_retry=False,
    # It touches only tasks that are acknowledged late, so none here. Left off, it warns at each reconnection.
    worker_cancel_long_running_tasks_on_connection_loss=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    # What libraries print, such as a download's progress, may name files, so the log could only say that they did.
    worker_redirect_stdouts_level="DEBUG",
)


def prepare() -> None:
    """Create the SQL transport's tables once, since workers that start together would race to."""
    with app.connection_for_write() as link:
        for queue in Job.Queue.values:
            link.default_channel.queue_declare(queue, durable=True, auto_delete=False)


def wake(queue: str) -> None:
    try:
        app.send_task(WAKE_UP, args=[queue], queue=queue)
    except Exception as error:
        # The job's row is safe, and the sweeper will wake a worker for it.
        logger.warning("Could not wake the %s workers (%s).", queue, type(error).__name__)
