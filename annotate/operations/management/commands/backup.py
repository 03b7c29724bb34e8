from pathlib import Path
from typing import Any

from django.core.management import CommandParser
from tqdm import tqdm

from annotate.operations import backups
from annotate.runtime.command import ProductCommand, Result
from mlcore.errors import Refusal


class Command(ProductCommand):
    help = "Write the database and all stored files to one file, while people go on working."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def run(self, **options: Any) -> Result:
        if not options["file"].parent.is_dir():
            raise Refusal(f"There is no folder {options['file'].parent}.")
        with tqdm(desc="Backing up", unit="B", unit_scale=True, leave=False, disable=None) as bar:
            return backups.write(options["file"], bar.update)

    def describe(self, result: Result) -> str:
        return (
            f"Wrote {result['file']} ({result['bytes'] / 10**6:,.1f} MB, {result['files']:,} files). "
            "It holds the original recordings, with their identifiers: keep it as safe as they are."
        )

    def failure(self, result: Result) -> str:
        missing = result["missing"]
        return (
            f"Storage has lost {len(missing)} files, so the backup lacks them. The first is {missing[0]}."
            if missing
            else ""
        )
