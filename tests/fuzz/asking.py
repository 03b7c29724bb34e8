"""An admin who sends strange requests to the WSGI application, about rows that exist. Each is rolled back."""

import re
import signal
import time
from collections import Counter

from django.db import connection, transaction
from django.test import Client

from annotate.studies.models import Role
from tests import factories
from tests.annotate.test_access import rule_for
from tests.annotate.world import one_of_everything
from tests.fuzz.parsers import MOST_PROCESSOR_SECONDS, describe


class Hang(BaseException):
    pass


def _hang(*_):
    raise Hang


class Asker:
    def __init__(self, folder):
        self.study = factories.study(allow_self_review=True)
        admin = factories.member(self.study, Role.ADMIN)
        self.ids = one_of_everything(self.study, [admin], folder)[admin]
        self.client = Client(HTTP_HOST="localhost")
        self.client.force_login(admin)
        self.faults, self.statuses, self.seconds = {}, Counter(), []
        signal.signal(signal.SIGPROF, _hang)
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL statement_timeout = '60s'")

    def arguments(self, route):
        """Real values for the route's parts."""
        kind = (rule_for(route) or [None])[0]
        known = self.ids | {"slug": self.study.slug, "pk": self.ids.get(kind)}
        return {name: known.get(name, "x") for name in re.findall(r"<(?:\w+:)?(\w+)>", route)}

    def address(self, route, **instead):
        values = self.arguments(route) | instead
        return "/" + re.sub(r"<(?:\w+:)?(\w+)>", lambda part: str(values[part[1]]), route)

    def ask(self, method, url, body=b"", content_type="application/json", headers=None):
        def send():
            answer = self.client.generic(method, url, body, content_type, headers=headers)
            if answer.streaming:
                b"".join(answer.streaming_content)
            self.statuses[answer.status_code] += 1
            assert answer.status_code < 500
            return answer

        return self.attempt(f"{method} {url[:200]} {body[:300]!r} {headers or ''}", send)

    def attempt(self, description, work):
        """Its result, or None after a fault."""
        started, result = time.process_time(), None
        with transaction.atomic():
            signal.setitimer(signal.ITIMER_PROF, MOST_PROCESSOR_SECONDS)
            try:
                result = work()
                if not connection.needs_rollback:
                    connection.check_constraints()
            except (Exception, Hang) as error:
                self.faults.setdefault(describe(error), description)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
            transaction.set_rollback(True)
        self.seconds.append(time.process_time() - started)
        return result

    def report(self):
        return {
            "cases": len(self.seconds),
            "faults": [f"{fault}, after {request}" for fault, request in self.faults.items()],
            "slowest_s": round(max(self.seconds), 2),
            "statuses": dict(sorted(self.statuses.items())),
        }
