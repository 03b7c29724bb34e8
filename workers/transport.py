"""kombu's SQL transport, made to outlast a restart of the database."""

import time

from kombu.transport import sqlalchemy
from sqlalchemy.exc import OperationalError, SQLAlchemyError


class Transport(sqlalchemy.Transport):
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
