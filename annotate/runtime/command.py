"""What every `lithotrace` command shares: the database, `--json`, and one clear line on bad input."""

import json
from contextlib import nullcontext
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.core.serializers.json import DjangoJSONEncoder

from annotate.runtime import database, outages
from mlcore.errors import Refusal

Result = dict[str, Any]


class ProductCommand(BaseCommand):
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }

    def run(self, **options: Any) -> Result:
        raise NotImplementedError

    def describe(self, result: Result) -> str:
        """The result for a person to read."""
        raise NotImplementedError

    def failure(self, result: Result) -> str:
        """Why the command exits non-zero although it has a result to print; empty if it succeeded."""
        return ""

    def needs_database(self, options: dict[str, Any]) -> bool:
        return True

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        parser.add_argument("--json", action="store_true", help="Print the result as one JSON object.")
        return parser

    def handle(self, **options: Any) -> None:
        try:
            with database.opened() if self.needs_database(options) else nullcontext():
                result = self.run(**options)
        except Refusal as refusal:
            raise CommandError(refusal) from refusal
        except OSError as error:
            raise CommandError(f"{error.strerror}: {error.filename}" if error.filename else error) from error
        except Exception as error:
            if outage := outages.cause(error):
                detail = str(error).partition("\n")[0]
                raise CommandError(f"{outage} Run the command again once that is mended. ({detail})") from error
            raise
        self.stdout.write(json.dumps(result, cls=DjangoJSONEncoder) if options["json"] else self.describe(result))
        if failure := self.failure(result):
            raise CommandError(failure)
