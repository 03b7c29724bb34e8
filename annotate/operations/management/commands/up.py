import json
import time
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from filelock import FileLock, Timeout

from annotate.accounts.services import invite_first_admin
from annotate.jobs import broker
from annotate.operations import certificates, listening, processes
from annotate.runtime import home, postgres
from annotate.runtime.command import ProductCommand, Result
from mlcore.errors import Refusal
from mlcore.sam.variants import variant


class Command(ProductCommand):
    help = "Start the database, the web server and the workers. Ctrl-C stops them all."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--demo", action="store_true", help="Add a study of generated scenes.")
        parser.add_argument(
            "--host", default="127.0.0.1", help="The address to listen on. Beyond loopback, it uses TLS."
        )
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--no-workers", action="store_true", help="The workers run elsewhere.")

    def run(self, **options: Any) -> Result:
        try:
            with FileLock(home.folder("state") / "up.lock", blocking=False):
                self._serve(options)
        except Timeout:
            raise Refusal(f"Lithotrace is up already on the data in {home.HOME}.") from None
        return {"stopped": True}

    def describe(self, result: Result) -> str:
        return "Lithotrace has stopped."

    def _serve(self, options: dict[str, Any]) -> None:
        listener = listening.choose(options["host"], options["port"])
        if not options["no_workers"]:
            self._fetch_weights()
        broker.prepare()
        if options["demo"]:
            from annotate.imports.demo import add_demo_study

            self.stderr.write("Preparing the demo study…", style_func=str)
            add_demo_study()
        with suppress(KeyboardInterrupt), processes.started(listener, workers=not options["no_workers"]) as running:
            listener.wait_until_open()
            self._announce(listener, as_json=options["json"])
            while True:
                time.sleep(0.5)
                if settings.PRIVATE_DATABASE:
                    self._keep_database_alive()
                for process in running:
                    process.revive()

    def _fetch_weights(self) -> None:
        try:
            variant().weights_file()
        except Refusal as refusal:
            # Hand tools, review and export work without SAM.
            self.stderr.write(str(refusal))

    def _keep_database_alive(self) -> None:
        try:
            postgres.revive()
        except Refusal as refusal:
            # After a crash it starts once its old processes have gone, and on a full disk once there is room.
            with suppress(OSError):  # this output may go to that disk
                self.stderr.write(str(refusal))
            time.sleep(1)

    def _announce(self, listener: listening.Listener, *, as_json: bool) -> None:
        path = invite_first_admin()
        link = listener.address + path if path else None
        if as_json:
            self.stdout.write(json.dumps({"address": listener.address, "first_admin_link": link}))
        else:
            self.stdout.write(f"Lithotrace is running at {listener.address} (data in {home.HOME}). Ctrl-C stops it.")
            if listener.certificate_and_key:
                fingerprint = certificates.fingerprint(listener.certificate_and_key[0])
                self.stdout.write(f"Its certificate's SHA-256 fingerprint is {fingerprint}")
            self.stdout.write(f"Create the first admin with this one-time link: {link}" if link else "Sign in there.")
        self.stdout.flush()
