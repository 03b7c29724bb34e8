"""kombu's SQL transport, made cheap to poll, and to outlast a restart of the database."""

import json
import time
from queue import Empty
from typing import Any

from kombu.transport import sqlalchemy
from sqlalchemy import text
from sqlalchemy.exc import OperationalError, SQLAlchemyError

_TAKE = text(
    "DELETE FROM kombu_message WHERE id = (SELECT id FROM kombu_message"
    " WHERE queue_id = (SELECT id FROM kombu_queue WHERE name = :queue)"
    " ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING payload"
)


class Channel(sqlalchemy.Channel):
    def _get(self, queue: str, timeout: float | None = None) -> Any:
        """kombu's own keeps every delivered message, and builds two queries each time that an idle worker polls."""
        try:
            payload = self.session.execute(_TAKE, {"queue": queue}).scalar()
        finally:
            self.session.commit()
        if payload is None:
            raise Empty
        return json.loads(payload)


class Transport(sqlalchemy.Transport):
    Channel = Channel
    # When the database goes, kombu's own clean-up raises other errors than the first, on which Celery would exit.
    connection_errors = (SQLAlchemyError,)

    def establish_connection(self) -> "Transport":
        """kombu's own succeeds without trying, so Celery would fail and start afresh several times a second."""
        with self.Channel(self) as probe:
            while True:
                try:
                    probe.session.connection()
                    probe.session.close()
                    return super().establish_connection()
                except OperationalError:
                    time.sleep(0.5)
