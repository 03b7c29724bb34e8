import json
import os
import signal
import socket
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from annotate.accounts.services import invite_first_admin
from annotate.jobs import broker
from annotate.runtime import home, postgres, processes
from annotate.runtime.command import ProductCommand, Result
from mlcore.errors import Refusal
from mlcore.sam.variants import variant

SECONDS_TO_START = 120


class Command(ProductCommand):
    help = "Start the database, the web server and the workers. Ctrl-C stops them all."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--demo", action="store_true", help="Add a study of generated scenes.")
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on.")
        parser.add_argument("--port", type=int, default=8000)

    def run(self, **options: Any) -> Result:
        host, port = options["host"], options["port"]
        _check_free(host, port)
        self._fetch_weights()
        if options["demo"]:
            from annotate.imports.demo import add_demo_study

            self.stderr.write("Preparing the demo study…", style_func=str)
            add_demo_study()
        name = socket.gethostname() if host == "0.0.0.0" else host
        os.environ["LITHOTRACE_HOSTS"] = ",".join([*settings.ALLOWED_HOSTS, name])
        broker.prepare()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        with suppress(KeyboardInterrupt), processes.started(host, port) as running:
            _wait_for_web(host, port)
            self._announce(f"http://{name}:{port}", as_json=options["json"])
            while True:
                time.sleep(2)
                if settings.PRIVATE_DATABASE:
                    postgres.start()
                for process in running:
                    process.revive()
        return {"stopped": True}

    def describe(self, result: Result) -> str:
        return "Lithotrace has stopped."

    def _fetch_weights(self) -> None:
        try:
            variant().weights_file()
        except Refusal as refusal:
            # Hand tools, review and export work without SAM.
            self.stderr.write(str(refusal))

    def _announce(self, address: str, *, as_json: bool) -> None:
        path = invite_first_admin()
        link = address + path if path else None
        if as_json:
            self.stdout.write(json.dumps({"address": address, "first_admin_link": link}))
        else:
            self.stdout.write(f"Lithotrace is running at {address} (data in {home.HOME}). Ctrl-C stops it.")
            self.stdout.write(f"Create the first admin with this one-time link: {link}" if link else "Sign in there.")
        self.stdout.flush()


def _check_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port)).close()
    except (OSError, OverflowError) as error:
        raise Refusal(f"Cannot listen on {host}:{port} ({error}). Is Lithotrace up already? Or try --port.") from error


def _wait_for_web(host: str, port: int) -> None:
    deadline = time.monotonic() + SECONDS_TO_START
    while time.monotonic() < deadline:
        with suppress(OSError, HTTPException):
            connection = HTTPConnection("127.0.0.1" if host == "0.0.0.0" else host, port, timeout=30)
            connection.request("HEAD", "/static/logo.svg")
            connection.getresponse()
            return
        time.sleep(0.05)
    raise Refusal("The web server did not start. Its error is above.")
